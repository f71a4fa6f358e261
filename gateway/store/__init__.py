"""All SQL, the numbered migrations, and the connections to SQLite and PostgreSQL.

Each table's module is plain functions that take a `Tx`. The SQL is PostgreSQL's with `?` for values, and keeps to
what SQLite also runs; the SQLite connection drops the row locks that it has no need of.
"""
