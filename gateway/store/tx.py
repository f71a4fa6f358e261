"""A connection, and one transaction on it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, Protocol, TypeVar

import msgspec

from cron import clock
from cron.errors import Problem
from gateway.events import Signal

Row = dict[str, Any]
P = ParamSpec("P")
R = TypeVar("R", bound=msgspec.Struct)

# What a commit can wake. A wake-up only shortens a wait.
TOPICS = ("jobs", "runs", "audit", "outbox", "inbox")


class StoreError(Problem):
    """The store cannot be read or written. It may be later, so a gateway tries the transaction again."""


class Contended(StoreError):
    """Another transaction holds what this one needs."""


class Connection(Protocol):
    """Every method raises `StoreError` for a fault of the database itself."""

    shared: bool  # whether several gateways may use it

    def begin(self, write: bool) -> None: ...

    def commit(self, topics: set[str]) -> None: ...

    def rollback(self) -> None: ...

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]: ...

    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        """The number of rows changed."""

    def script(self, sql: str) -> None:
        """Runs a migration's statements."""

    def tables(self) -> list[str]: ...

    def lock_schema(self) -> None:
        """Keeps other processes from migrating until this transaction ends."""

    def lease_clock(self) -> float:
        """The time that leases are measured by."""

    def is_alive(self, gateway: str, lease_until: float, grace: float) -> bool:
        """Whether that process still holds its work. Nobody loses it within `grace` of the database's start."""

    def wait_for_change(self) -> set[str]:
        """Blocks for a moment, and gives the topics that other connections' commits may have touched."""

    def keep_copy(self, folder: Path, label: str) -> None:
        """Saves the store as it is, before a migration."""

    def close(self) -> None: ...


class Tx:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.now = clock.now()
        self.topics: set[str] = set()
        self.announcements: list[Callable[[], None]] = []

    def rows(self, sql: str, *values: Any) -> list[Row]:
        return self.connection.query(sql, _plain(values))

    def row(self, sql: str, *values: Any) -> Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [next(iter(row.values())) for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def run(self, sql: str, *values: Any) -> int:
        return self.connection.change(sql, _plain(values))

    def insert(self, table: str, row: Row, conflict: str = "") -> bool:
        names = '", "'.join(row)
        return bool(self.run(f'INSERT INTO {table} ("{names}") VALUES ({marks(row)}) {conflict}', *row.values()))

    def wake(self, *topics: str) -> None:
        self.topics.update(topics)

    def announce(self, signal: Signal[P], *args: P.args, **kwargs: P.kwargs) -> None:
        """Fires the signal on the gateway's loop, if and when this commits."""
        self.announcements.append(partial(signal.fire, *args, **kwargs))

    @contextlib.contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undoes the block's writes if it raises, and leaves the transaction usable."""
        announced = len(self.announcements)
        self.connection.change("SAVEPOINT piece")
        try:
            yield
        except StoreError:
            raise
        except Exception:
            del self.announcements[announced:]
            self.connection.change("ROLLBACK TO piece")
            self.connection.change("RELEASE piece")
            raise
        self.connection.change("RELEASE piece")


@contextlib.contextmanager
def transaction(connection: Connection, *, write: bool) -> Iterator[Tx]:
    connection.begin(write)
    try:
        yield (tx := Tx(connection))
        connection.commit(tx.topics)
    except BaseException:
        connection.rollback()
        raise


def _plain(values: Sequence[Any]) -> list[Any]:
    return [value.timestamp() if type(value) is datetime else value for value in values]


def marks(values: Sequence[Any] | Row) -> str:
    return ", ".join("?" * len(values))


def where(*conditions: tuple[str, Any]) -> tuple[str, list[Any]]:
    """A WHERE clause of the conditions whose value is not None, and their values."""
    given = [(sql, value) for sql, value in conditions if value is not None]
    clause = " AND ".join(f"({sql})" for sql, _ in given) or "TRUE"
    return f"WHERE {clause}", [value for sql, value in given for _ in range(sql.count("?"))]


def to_json(value: Any) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()


def load(kind: type[R], row: Row, json_columns: Sequence[str] = ()) -> R:
    for name in json_columns:
        if row[name] is not None:
            row[name] = msgspec.json.decode(row[name])
    return msgspec.convert(row, kind, strict=False)


def instant(seconds: float | None) -> datetime | None:
    return None if seconds is None else msgspec.convert(seconds, datetime, strict=False)
