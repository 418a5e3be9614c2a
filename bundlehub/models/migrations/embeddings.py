"""Adds the vectors for search by meaning."""

from ..engines import Engine, Sqlite


def migrate(database: Engine) -> None:
    big, blob = ("INTEGER", "BLOB") if isinstance(database, Sqlite) else ("BIGINT", "BYTEA")
    for statement in (
        "CREATE TABLE bundlehub_embedding ("
        "bundle_id INTEGER NOT NULL PRIMARY KEY REFERENCES bundlehub_bundle (id) ON DELETE CASCADE,"
        f" model TEXT NOT NULL, digest {big} NOT NULL, indexed TEXT, vector {blob} NOT NULL)",
        "CREATE INDEX embedding_model_digest ON bundlehub_embedding (model, digest)",
    ):
        database.execute_sql(statement)
