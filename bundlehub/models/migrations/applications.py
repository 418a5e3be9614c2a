"""Adds applications. The step for monorepos has every repository read once more, which finds their locks."""

from ..engines import Engine, Sqlite

_BUNDLE = "REFERENCES bundlehub_bundle (id) ON DELETE CASCADE"


def migrate(database: Engine) -> None:
    flag, blob = ("INTEGER", "BLOB") if isinstance(database, Sqlite) else ("BOOLEAN", "BYTEA")
    for statement in (
        f"ALTER TABLE bundlehub_bundle ADD COLUMN is_application {flag}",
        f"CREATE TABLE bundlehub_application (bundle_id INTEGER NOT NULL PRIMARY KEY {_BUNDLE}, problem TEXT,"
        f" read_at TIMESTAMPTZ, symfony TEXT, php TEXT, composer_json {blob}, composer_lock {blob})",
        f"CREATE TABLE bundlehub_locked_package (bundle_id INTEGER NOT NULL {_BUNDLE}, name TEXT NOT NULL,"
        f" version TEXT NOT NULL, normalised TEXT NOT NULL, direct {flag} NOT NULL, dev {flag} NOT NULL,"
        f" origin TEXT, abandoned {flag} NOT NULL, replacement TEXT, PRIMARY KEY (bundle_id, name))",
        "CREATE INDEX locked_package_name ON bundlehub_locked_package (name)",
        f"CREATE TABLE bundlehub_exposure (bundle_id INTEGER NOT NULL {_BUNDLE}, advisory TEXT NOT NULL,"
        " PRIMARY KEY (bundle_id, advisory))",
        "CREATE TABLE bundlehub_abandoned_package (name TEXT NOT NULL PRIMARY KEY, repository TEXT NOT NULL,"
        " replacement TEXT)",
    ):
        database.execute_sql(statement)
