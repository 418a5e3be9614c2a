"""A bundle may be a folder of a repository. Only git shows which are monorepos, so each is read once more."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    for statement in (
        "ALTER TABLE bundlehub_bundle ADD COLUMN parent_id INTEGER"
        " REFERENCES bundlehub_bundle (id) ON DELETE CASCADE",
        "CREATE INDEX bundle_parent_id ON bundlehub_bundle (parent_id)",
        "ALTER TABLE bundlehub_bundle ADD COLUMN folder TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE bundlehub_bundle ADD COLUMN folders TEXT NOT NULL DEFAULT '{}'",
        # A stage runs again when the fingerprint with which it last succeeded is not that of today's refs.
        """UPDATE bundlehub_run SET marks = replace(marks, '"contents":"', '"contents":"old ')""",
    ):
        database.execute_sql(statement)
