"""The shared store. PostgreSQL does the coordinating: row locks, NOTIFY, and one clock for leases."""

import contextlib
import functools
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row

from cron.errors import BadInput, Problem
from cron.ids import long_id
from gateway.store.schema import own_tables
from gateway.store.tx import TOPICS, Contended, Row, StoreError

LOCK_WAIT = "100ms"  # then the work goes behind the rest, in case the lock's holder is frozen
SCHEMA_LOCK = 0x7469636B
SETTLE_PAUSE = 0.25

_CONTENDED = (errors.LockNotAvailable, errors.DeadlockDetected, errors.SerializationFailure)
_UNUSABLE = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.IdleInTransactionSessionTimeout,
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

# A transaction that changed anything also numbers its connection's receipt, which settles a commit whose answer is
# lost. pg_xact_status cannot: after a crash, the id of a transaction that never reached the disk is given out again.
_RECEIPTS = """CREATE TABLE IF NOT EXISTS receipts (
                   writer TEXT PRIMARY KEY, serial BIGINT NOT NULL, written_at TIMESTAMPTZ NOT NULL DEFAULT now())"""
_SIGN = """WITH receipt AS (
               INSERT INTO receipts SELECT ?, ? WHERE pg_current_xact_id_if_assigned() IS NOT NULL
               ON CONFLICT (writer) DO UPDATE SET serial = excluded.serial, written_at = now() RETURNING 1)
           SELECT EXISTS (SELECT FROM receipt) AS signed, CASE WHEN ? <> '' THEN pg_notify('tickpost', ?) END"""
# A write, so that it waits for the transaction in doubt to end.
_SETTLE = "INSERT INTO receipts VALUES (?, 0) ON CONFLICT (writer) DO UPDATE SET written_at = now() RETURNING serial"
_TIDY = "DELETE FROM receipts WHERE writer = ? OR written_at < now() - interval '30 days'"


class PostgresConnection:
    shared = True

    def __init__(self, url: str, lease: float) -> None:
        self._parameters: dict[str, Any] = {**_TCP, "application_name": "tickpost", **_parse(url)}
        self._parameters["client_encoding"] = "UTF8"
        self._lease = lease
        self._writer, self._serial = long_id(), 0
        self._writing = self._listening = False
        self._db = self._connect()
        if (encoding := self._db.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            self.close()
            raise BadInput(
                f"The database's encoding is {encoding}, which cannot hold every message. "
                "Use one made with: createdb --encoding=UTF8 --template=template0"
            )

    def begin(self, write: bool) -> None:
        self._writing = write
        statement = f"BEGIN ISOLATION LEVEL {'READ COMMITTED' if write else 'REPEATABLE READ READ ONLY'}"
        try:
            self.change(statement)
        except StoreError:  # the server may have restarted since this connection was last used
            self._reconnect()
            self.change(statement)

    def commit(self, topics: set[str]) -> None:
        signed = False
        if self._writing:
            self._serial += 1
            signed = self.query(_SIGN, [self._writer, self._serial, *[" ".join(topics)] * 2])[0]["signed"]
        try:
            self.change("COMMIT")
        except StoreError:
            if not signed or not self._went_through():
                raise

    def _went_through(self) -> bool:
        """Waits for the server, however long: work that is done again unasked could be done twice."""
        while True:
            try:
                self._reconnect()
                return bool(self.query(_SETTLE, [self._writer])[0]["serial"] == self._serial)
            except errors.UndefinedTable:  # it was the first migration
                return False
            except StoreError:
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
        """Only Tickpost's own: the schema may hold another program's, which a restore must not empty."""
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        return sorted(own_tables() & {row["tablename"] for row in self.query(sql)})

    def lock_schema(self) -> None:
        self.change("SET LOCAL lock_timeout = 0")
        self.query("SELECT pg_advisory_xact_lock(?)", [SCHEMA_LOCK])
        self.script(_RECEIPTS)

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
        if self._serial:
            with contextlib.suppress(StoreError, psycopg.Error):
                self.change(_TIDY, [self._writer])
        self._db.close()

    def _connect(self) -> psycopg.Connection[Row]:
        try:
            db = psycopg.connect(**self._parameters, autocommit=True, row_factory=dict_row)
        except psycopg.Error as error:
            raise _unusable(error) from error
        with self._translating():
            # A frozen gateway's locks end with its lease, also when it froze while reading a long answer.
            sql = """SELECT set_config('lock_timeout', %(wait)s, false),
                            set_config('idle_in_transaction_session_timeout', %(lease)s, false),
                            set_config('tcp_user_timeout', %(lease)s, false),
                            set_config('extra_float_digits', '1', false)"""
            db.execute(sql, {"wait": LOCK_WAIT, "lease": str(min(round(self._lease * 1000), 2**31 - 1))})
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
        except errors.ProgramLimitExceeded as error:  # no StoreError, which would be tried for ever
            raise Problem(f"PostgreSQL cannot store this: {error.diag.message_primary}. Shorten it.") from error
        except (errors.DuplicateTable, errors.InvalidSchemaName) as error:
            cause = error.diag.message_primary
            raise Problem(f"Cannot make the store: {cause}. Give Tickpost an empty database, or schema.") from error
        except errors.ReadOnlySqlTransaction as error:
            self._db.close()  # after a failover, the next connection may reach the new primary
            raise _unusable(error) from error
        except _UNUSABLE as error:
            raise _unusable(error) from error


def _unusable(error: psycopg.Error) -> StoreError:
    cause = " ".join(str(error).split()).rstrip(".")
    return StoreError(f"PostgreSQL cannot be used: {cause}. Check the server and TICKPOST_DATABASE_URL.")


def _parse(url: str) -> dict[str, Any]:
    # With a bare @ or / in the password, a piece of it would pass for the host or the port, which errors quote.
    if not re.match(r"\w+://[^@/]*(@[^?]*@|/[^?]*@)", url):
        with contextlib.suppress(psycopg.ProgrammingError, UnicodeError):  # the parser's message quotes the address
            return conninfo_to_dict(url)
    raise BadInput(
        "TICKPOST_DATABASE_URL is not of the form postgresql://USER@HOST/DATABASE, or has an option that libpq does "
        "not know. A password follows USER and a colon; in it, write @ as %40, / as %2F and % as %25."
    )


@functools.lru_cache(maxsize=1024)
def _placeholders(sql: str) -> bytes:
    return sql.replace("%", "%%").replace("?", "%s").encode()
