"""A tag gains why Composer skips it, and its links. Only git has those, so each bundle is read once more."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    for column in ("skipped", "links"):
        database.execute_sql(f"ALTER TABLE bundlehub_tag ADD COLUMN {column} TEXT")
    # A stage runs again when the fingerprint with which it last succeeded is not that of today's refs.
    for stage in ("contents", "history"):
        database.execute_sql(
            f"""UPDATE bundlehub_run SET marks = replace(marks, '"{stage}":"', '"{stage}":"old ')"""
            " WHERE bundle_id IN (SELECT bundle_id FROM bundlehub_commit)"
        )
