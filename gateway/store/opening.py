"""Finding a home's store, making it on first use, and bringing its schema up to date."""

import contextlib
import os
from pathlib import Path

from cron.errors import BadInput, Problem
from gateway.home import Home
from gateway.store.schema import MIGRATIONS
from gateway.store.sqlite import FILE_NAME, SqliteConnection
from gateway.store.tx import Connection, StoreError, transaction


def connect(home: Home, *, create: bool = True) -> Connection:
    """Without `create`, a home that has no store yet reads as an empty one and stays as it is."""
    connection = _open(home, create)
    try:
        migrate(connection, home.path)
    except BaseException:
        connection.close()
        raise
    return connection


def _open(home: Home, create: bool) -> Connection:
    if url := home.secrets.get("TICKPOST_DATABASE_URL"):
        if not url.startswith(("postgresql://", "postgres://")):
            raise BadInput("TICKPOST_DATABASE_URL must start with postgresql://. Unset it to use SQLite.")
        try:
            from gateway.store.postgres import PostgresConnection
        except ModuleNotFoundError as error:
            raise Problem('PostgreSQL needs the "postgres" extra: pip install ".[postgres]".') from error
        return PostgresConnection(url, home.settings.cron.lease)
    path = home.path / FILE_NAME
    if not path.exists():
        if not create:
            return SqliteConnection(None)
        _create(path)
    connection = SqliteConnection(path)
    if "schema_version" not in connection.tables():
        connection.close()
        raise StoreError(f"The store {path} is damaged: it has no tables. Move it aside and restore a backup.")
    return connection


def _create(path: Path) -> None:
    """The file appears whole or not at all, so one without tables is known to be damaged."""
    draft = path.with_name(f"{path.name}.new-{os.urandom(4).hex()}")
    try:
        draft.touch(mode=0o600)
        with contextlib.closing(SqliteConnection(draft)) as connection:
            migrate(connection, path.parent)
            connection.query("PRAGMA journal_mode = WAL")
        with contextlib.suppress(FileExistsError):
            path.hardlink_to(draft)
    except OSError as error:
        raise StoreError(f"Cannot make the store {path}: {error.strerror}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def schema_version(connection: Connection) -> int:
    if "schema_version" not in connection.tables():
        return 0
    return int(connection.query("SELECT version FROM schema_version")[0]["version"])


def migrate(connection: Connection, home: Path) -> None:
    if schema_version(connection) == len(MIGRATIONS):
        return
    with transaction(connection, write=True) as tx:
        connection.lock_schema()
        version = schema_version(connection)
        if version > len(MIGRATIONS):
            raise Problem(
                f"The store is at version {version}, newer than this Tickpost's {len(MIGRATIONS)}. Upgrade Tickpost."
            )
        if version == 0:
            connection.script("CREATE TABLE schema_version (version INTEGER NOT NULL)")
            tx.run("INSERT INTO schema_version VALUES (0)")
        elif version < len(MIGRATIONS):
            connection.keep_copy(home, f"before-v{len(MIGRATIONS)}")
        for migration in MIGRATIONS[version:]:
            connection.script(migration.read_text(encoding="utf-8"))
        tx.run("UPDATE schema_version SET version = ?", len(MIGRATIONS))
