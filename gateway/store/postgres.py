"""The shared store. PostgreSQL does the coordinating: row locks, NOTIFY, and one clock for leases."""

import contextlib
import functools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row

from cron.errors import BadInput
from gateway.store.tx import TOPICS, Contended, Row, StoreError

LOCK_WAIT = "250ms"  # then the work goes behind the rest, in case the lock's holder is frozen
SCHEMA_LOCK = 0x7469636B
SETTLE_PAUSE = 0.25

_CONTENDED = (errors.LockNotAvailable, errors.DeadlockDetected, errors.SerializationFailure)
_UNUSABLE = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.IdleInTransactionSessionTimeout,
    errors.ReadOnlySqlTransaction,
    errors.InsufficientPrivilege,
)
# So that a peer that vanished without a word is noticed.
_TCP = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


class PostgresConnection:
    shared = True

    def __init__(self, url: str, lease: float) -> None:
        try:
            self._parameters: dict[str, Any] = {**_TCP, "application_name": "tickpost", **conninfo_to_dict(url)}
        except psycopg.ProgrammingError:
            # Not chained or quoted: the parser's message may hold the password.
            raise BadInput(
                "TICKPOST_DATABASE_URL is not of the form postgresql://USER:PASSWORD@HOST/DATABASE."
            ) from None
        self._lease = lease
        self._writing = self._listening = False
        self._db = self._connect()

    def begin(self, write: bool) -> None:
        self._writing = write
        statement = "BEGIN" if write else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        try:
            self.change(statement)
        except StoreError:  # the server may have restarted since this connection was last used
            self._reconnect()
            self.change(statement)

    def commit(self, topics: set[str]) -> None:
        if not self._writing:
            self.change("COMMIT")
            return
        sql = "SELECT pg_current_xact_id_if_assigned()::text AS id, CASE WHEN ? <> '' THEN pg_notify('tickpost', ?) END"
        transaction_id = self.query(sql, [" ".join(topics)] * 2)[0]["id"]
        try:
            self.change("COMMIT")
        except StoreError:
            if not transaction_id or not self._db.closed or not self._went_through(transaction_id):
                raise

    def _went_through(self, transaction_id: str) -> bool:
        """The answer to a commit was lost. Doing the work again unasked could do it twice."""
        while True:
            try:
                self._reconnect()
                status = self.query("SELECT pg_xact_status(?::xid8) AS status", [transaction_id])[0]["status"]
                if status != "in progress":
                    return bool(status == "committed")
            except errors.InvalidParameterValue:  # a server that crashed has never heard of it
                return False
            except StoreError:
                pass
            time.sleep(SETTLE_PAUSE)

    def rollback(self) -> None:
        with contextlib.suppress(psycopg.Error):
            self._db.execute("ROLLBACK", prepare=False)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        with self._translating():
            return self._db.execute(_placeholders(sql), values).fetchall()

    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        with self._translating():
            return self._db.execute(_placeholders(sql), values).rowcount

    def script(self, sql: str) -> None:
        with self._translating():
            self._db.execute(sql.encode(), prepare=False)

    def tables(self) -> list[str]:
        return [
            row["tablename"]
            for row in self.query("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        ]

    def lock_schema(self) -> None:
        self.change("SET LOCAL lock_timeout = 0")
        self.query("SELECT pg_advisory_xact_lock(?)", [SCHEMA_LOCK])

    def lease_clock(self) -> float:
        return float(self.query("SELECT extract(epoch FROM clock_timestamp()) AS now")[0]["now"])

    def is_alive(self, gateway: str, lease_until: float, grace: float) -> bool:
        sql = """SELECT extract(epoch FROM clock_timestamp())
                        < greatest(?, extract(epoch FROM pg_postmaster_start_time()) + ?) AS alive"""
        return bool(self.query(sql, [lease_until, grace])[0]["alive"])

    def wait_for_change(self) -> set[str]:
        if self._db.closed:
            self._reconnect()
        if not self._listening:
            self.change("LISTEN tickpost")
            self._listening = True
            return set(TOPICS)  # anything may have happened while nobody listened
        with self._translating():
            return {topic for note in self._db.notifies(timeout=1, stop_after=1) for topic in note.payload.split()}

    def keep_copy(self, folder: Path, label: str) -> None:
        """Into a schema of its own beside the tables, in the migration's transaction."""
        current = self.query("SELECT current_schema() AS name")[0]["name"]
        schema = f'"{current}_{label.replace("-", "_")}"'
        self.script(f"DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}")
        for table in self.tables():
            self.script(f'CREATE TABLE {schema}."{table}" AS TABLE "{table}"')

    def close(self) -> None:
        self._db.close()

    def _connect(self) -> psycopg.Connection[Row]:
        with self._translating():
            db = psycopg.connect(**self._parameters, autocommit=True, row_factory=dict_row)
            # A frozen gateway's locks end with its lease.
            sql = """SELECT set_config('lock_timeout', %s, false),
                            set_config('idle_in_transaction_session_timeout', %s, false)"""
            db.execute(sql, [LOCK_WAIT, str(min(round(self._lease * 1000), 2**31 - 1))])
        return db

    def _reconnect(self) -> None:
        self._db.close()
        self._db, self._listening = self._connect(), False

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except _CONTENDED as error:
            raise Contended("The store is busy: another gateway holds what this needs. Try again.") from error
        except _UNUSABLE as error:
            cause = " ".join(str(error).split())
            raise StoreError(
                f"PostgreSQL cannot be used: {cause}. Check the server and TICKPOST_DATABASE_URL."
            ) from error


@functools.lru_cache(maxsize=1024)
def _placeholders(sql: str) -> bytes:
    return sql.replace("%", "%%").replace("?", "%s").encode()
