"""Adds security advisories, and how many packages depend on each."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    for statement in (
        "CREATE TABLE bundlehub_advisory (package TEXT NOT NULL, id TEXT NOT NULL, facts TEXT NOT NULL,"
        " fetched_at TIMESTAMPTZ NOT NULL, PRIMARY KEY (package, id))",
        "ALTER TABLE bundlehub_package ADD COLUMN dependents INTEGER",
        "ALTER TABLE bundlehub_bundle ADD COLUMN dependents INTEGER",
    ):
        database.execute_sql(statement)
