"""Ids and corrected mappings decide what is a repeat, and a snapshot in parts keeps its order."""

from ..engines import Engine, Postgres


def migrate(database: Engine) -> None:
    big = "BIGINT" if isinstance(database, Postgres) else "INTEGER"
    for table, column in (
        ("stock", "count_marks TEXT NOT NULL DEFAULT ''"),
        ("receipt", "reading TEXT NOT NULL DEFAULT ''"),
        ("receipt", f"applied_at {big}"),
        ("part", "later_stamps TEXT"),
    ):
        database.execute_sql(f"ALTER TABLE bundlehub_{table} ADD COLUMN {column}")
