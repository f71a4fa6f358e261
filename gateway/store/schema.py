"""The migrations, and what they make."""

import re
from pathlib import Path

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))


def own_tables() -> set[str]:
    sql = "".join(migration.read_text(encoding="utf-8") for migration in MIGRATIONS)
    return {"schema_version", *re.findall(r"CREATE TABLE (\w+)", sql)}
