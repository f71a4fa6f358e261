"""The embedded store: one file in the home, in WAL mode, synced at every commit."""

import contextlib
import functools
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import apsw

from cron import clock
from gateway.store import locks
from gateway.store.tx import TOPICS, Row, StoreError

FILE_NAME = "tickpost.db"
BUSY_MS = 10_000
WATCH_SECONDS = 0.2  # the looks are most of what an idle gateway costs

_MENDS: list[tuple[type[apsw.Error] | tuple[type[apsw.Error], ...], str]] = [
    (apsw.BusyError, "is locked by another program. Close that program, or try again"),
    (apsw.FullError, "cannot grow: the disk is full. Free some space"),
    ((apsw.CorruptError, apsw.NotADBError), "is damaged. Move it aside and run `tickpost restore` with a backup"),
    ((apsw.ReadOnlyError, apsw.PermissionsError), "is not writable. Check its owner and mode, and its folder's"),
    (apsw.CantOpenError, "cannot be opened. Check its owner and mode, and its folder's"),
    ((apsw.IOError, apsw.ProtocolError), "met a disk error. Check the disk and its free space"),
]


class SqliteConnection:
    shared = False

    def __init__(self, path: Path | None) -> None:
        """With no path, an empty store in memory."""
        self._path = path
        self._version = 0
        try:
            self._db = apsw.Connection(str(path or ":memory:"), apsw.SQLITE_OPEN_READWRITE, statementcachesize=256)
            self._db.set_busy_timeout(BUSY_MS)
            self._db.execute("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")
        except apsw.Error as error:
            self._fail(error)

    def begin(self, write: bool) -> None:
        self.change("BEGIN IMMEDIATE" if write else "BEGIN")

    def commit(self, topics: set[str]) -> None:
        self.change("COMMIT")

    def rollback(self) -> None:
        with contextlib.suppress(apsw.Error):  # after some errors SQLite has rolled back by itself
            self._db.execute("ROLLBACK")

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        try:
            cursor = self._db.execute(_without_row_locks(sql), values)
            try:
                names = [column[0] for column in cursor.get_description()]
            except apsw.ExecutionCompleteError:
                return []
            return [dict(zip(names, row, strict=True)) for row in cursor]
        except apsw.Error as error:
            self._fail(error)

    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        try:
            self._db.execute(_without_row_locks(sql), values)
        except apsw.Error as error:
            self._fail(error)
        return self._db.changes()

    def script(self, sql: str) -> None:
        self.change(sql.replace("BIGSERIAL PRIMARY KEY", "INTEGER PRIMARY KEY").replace("BYTEA", "BLOB"))

    def tables(self) -> list[str]:
        listed = self.query("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        return [row["name"] for row in listed]

    def lock_schema(self) -> None:
        """A write transaction already shuts out every other."""

    def lease_clock(self) -> float:
        return clock.now().timestamp()

    def is_alive(self, gateway: str, lease_until: float, grace: float) -> bool:
        return self._path is not None and locks.is_held(locks.lock_of(self._path.parent, gateway))

    def wait_for_change(self) -> set[str]:
        time.sleep(WATCH_SECONDS)
        before, self._version = self._version, self.query("PRAGMA data_version")[0]["data_version"]
        return set(TOPICS) if before != self._version else set()

    def keep_copy(self, folder: Path, label: str) -> None:
        copy = folder / f"{FILE_NAME}.{label}"
        copy.unlink(missing_ok=True)
        copy.touch(mode=0o600)
        with contextlib.closing(SqliteConnection(self._path)) as source:
            source.change("VACUUM INTO ?", [str(copy)])

    def close(self) -> None:
        with contextlib.suppress(apsw.Error):
            self._db.close()

    def _fail(self, error: apsw.Error) -> NoReturn:
        for kinds, mend in _MENDS:
            if isinstance(error, kinds):
                raise StoreError(f"The store {self._path} {mend}.") from error
        raise error


@functools.lru_cache(maxsize=1024)
def _without_row_locks(sql: str) -> str:
    return re.sub(r"\sFOR (NO KEY )?UPDATE( OF \w+)?( SKIP LOCKED)?", "", sql)
