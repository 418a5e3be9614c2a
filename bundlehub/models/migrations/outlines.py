"""Adds the outlines for search, and has the contents of every listed bundle read again."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    for statement in (
        "CREATE TABLE bundlehub_outline ("
        "bundle_id INTEGER NOT NULL PRIMARY KEY REFERENCES bundlehub_bundle (id) ON DELETE CASCADE,"
        " files TEXT NOT NULL, options TEXT NOT NULL, docs TEXT NOT NULL)",
        """UPDATE bundlehub_run SET marks = replace(marks, '"contents":"', '"contents":"old ')"""
        " WHERE bundle_id IN (SELECT id FROM bundlehub_bundle WHERE rejection IS NULL)",
    ):
        database.execute_sql(statement)
