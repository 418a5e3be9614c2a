"""Brings a database to the current schema, safely when many processes start at once."""

from collections.abc import Callable

from ...errors import SettingsError
from ..engines import VERSION_TABLE, Engine
from . import (
    advisories,
    applications,
    applied_until,
    composed_skus,
    embeddings,
    events_and_rules,
    feeds,
    installation,
    lease_holders,
    listing_index,
    monorepos,
    outlines,
    price_terms,
    repeats,
    replays,
    run_depth,
    services,
    skipped_tags,
    snapshots,
    stage_results,
    stock_by_place,
    unique_ids,
)
from .views import create_views, views_set_aside

# STEPS[0] leads from version 1 to 2, and so on. A new database is made from the models and needs none.
# A step names its tables and columns itself, because the models move on.
STEPS: list[Callable[[Engine], None]] = [
    run_depth.migrate,
    skipped_tags.migrate,
    installation.migrate,
    events_and_rules.migrate,
    services.migrate,
    snapshots.migrate,
    advisories.migrate,
    lease_holders.migrate,
    applied_until.migrate,
    stage_results.migrate,
    stock_by_place.migrate,
    monorepos.migrate,
    replays.migrate,
    unique_ids.migrate,
    embeddings.migrate,
    price_terms.migrate,
    feeds.migrate,
    composed_skus.migrate,
    applications.migrate,
    repeats.migrate,
    listing_index.migrate,
    outlines.migrate,
]


def migrate(database: Engine) -> None:
    current = len(STEPS) + 1
    if _version(database) == current:
        return
    with database.migrating(), database.transaction():
        database.lock("schema")
        version = _version(database)
        if version is None:
            from ..schema import create_tables

            create_tables(database)
            create_views(database)
            database.execute_sql(f"CREATE TABLE {VERSION_TABLE} (version INTEGER NOT NULL)")
            database.execute_sql(f"INSERT INTO {VERSION_TABLE} VALUES ({current})")
        elif version > current:
            raise SettingsError(
                f"the database has schema version {version} and this bundlehub knows {current}; upgrade it"
            )
        else:
            with views_set_aside(database):
                for step in STEPS[version - 1 :]:
                    step(database)
            database.execute_sql(f"UPDATE {VERSION_TABLE} SET version = {current}")


def _version(database: Engine) -> int | None:
    if not database.table_exists(VERSION_TABLE):
        return None
    return int(database.execute_sql(f"SELECT version FROM {VERSION_TABLE}").fetchall()[0][0])
