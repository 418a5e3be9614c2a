"""Lets stages run outside a run, and keeps their durations, errors, tracebacks and finished tags."""

from ..engines import Engine

_KEY = "bundle_id INTEGER NOT NULL REFERENCES bundlehub_bundle (id) ON DELETE CASCADE, name TEXT NOT NULL"


def migrate(database: Engine) -> None:
    for statement in (
        f"CREATE TABLE bundlehub_stage_result ({_KEY}, position INTEGER NOT NULL,"
        " finished_at TIMESTAMPTZ NOT NULL, milliseconds INTEGER NOT NULL, error TEXT,"
        " PRIMARY KEY (bundle_id, name))",
        f"CREATE TABLE bundlehub_stage_progress ({_KEY}, version TEXT NOT NULL,"
        " started_at TIMESTAMPTZ NOT NULL, tags TEXT NOT NULL, PRIMARY KEY (bundle_id, name))",
        "ALTER TABLE bundlehub_failure ADD COLUMN traceback TEXT",
        "ALTER TABLE bundlehub_run ADD COLUMN answers INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE bundlehub_run ADD COLUMN fingerprint TEXT",
        "UPDATE bundlehub_run SET fingerprint ="
        " (SELECT fingerprint FROM bundlehub_checkout refs WHERE refs.bundle_id = bundlehub_run.bundle_id)"
        " WHERE bundle_id IN (SELECT id FROM bundlehub_bundle WHERE status <> 'gone')",
    ):
        database.execute_sql(statement)
