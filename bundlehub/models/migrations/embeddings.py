"""Adds the vectors for search by meaning."""

from ..engines import Engine, Sqlite


def migrate(database: Engine) -> None:
    blob = "BLOB" if isinstance(database, Sqlite) else "BYTEA"
    for statement in (
        "CREATE TABLE bundlehub_embedding ("
        "bundle_id INTEGER NOT NULL PRIMARY KEY REFERENCES bundlehub_bundle (id) ON DELETE CASCADE,"
        f" model TEXT NOT NULL, digest BIGINT NOT NULL, indexed TEXT, vector {blob} NOT NULL)",
        "CREATE INDEX embedding_model_digest ON bundlehub_embedding (model, digest)",
    ):
        database.execute_sql(statement)
