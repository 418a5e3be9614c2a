"""Ids and corrected mappings decide what is a repeat, and a snapshot in parts keeps its order."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    for table, column in (
        ("stock", "count_marks TEXT NOT NULL DEFAULT ''"),
        ("receipt", "reading TEXT NOT NULL DEFAULT ''"),
        ("part", "later_stamps TEXT"),
    ):
        database.execute_sql(f"ALTER TABLE bundlehub_{table} ADD COLUMN {column}")
