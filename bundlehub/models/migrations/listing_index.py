"""Adds the id to the index of lists. Without it, PostgreSQL reads every bundle's row for each search."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    name = "bundlehub_bundle_status_score_stars_public_symfony"
    database.execute_sql(f"DROP INDEX {name}")
    database.execute_sql(
        f"CREATE INDEX {name}_id ON bundlehub_bundle (status, score, stars, public, symfony, id)"
    )
