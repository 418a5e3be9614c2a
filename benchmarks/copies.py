"""`python -m benchmarks.copies N [TABLE…]` makes each bundle of the configured database into N, in SQL.

Copy 7 of a/FooBundle is a/FooBundle-7, with a GitHub id that is 7 times the number of bundles higher.
A night reads only the TABLES below; name any others that are wanted, such as `readme`.
"""

import sys
from types import SimpleNamespace

from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.search import _digest
from bundlehub.models.database import engine, transaction

TABLES = ("bundle", "alias", "run", "checkout", "score_point")


def multiply(times, tables):
    database = engine()
    step = f"n * {Bundle.select().count()}"
    changed = {
        **{column: f"{column} + {step}" for column in ("id", "bundle_id", "rowid", "github_id")},
        **{column: f"\"{column}\" || '-' || n" for column in ("name", "key", "package", "composer_name")},
        "url": "replace(url, name, name || '-' || n)",
        "node_id": f"'R_' || (github_id + {step})",
    }
    numbers = f"WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n + 1 < {times})"
    for table in (f"bundlehub_{name}" for name in tables):
        columns = [each[0] for each in database.execute_sql(f"SELECT * FROM {table} LIMIT 0").description]
        columns = ["rowid", "terms"] if table == "bundlehub_search" else columns
        quoted = {column: f'"{column}"' for column in columns}
        values = ", ".join(changed.get(column, name) for column, name in quoted.items())
        insert = f"INSERT INTO {table} ({', '.join(quoted.values())}) {numbers}"
        database.execute_sql(
            f"{insert} SELECT {values} FROM copy, (SELECT {', '.join(columns)} FROM {table}) t"
        )


def mark_indexed():
    """Or the first night would put every copy into the search index again, under its new name."""
    database, first = engine(), Bundle.get()
    texts = {name: getattr(first, name) for name in ("topics", "keywords", "github", "manifest")}
    rows = database.execute_sql("SELECT id, name, package FROM bundlehub_bundle").fetchall()
    digests = [
        (_digest(SimpleNamespace(name=name, package=package, **texts)), id) for id, name, package in rows
    ]
    update = f"UPDATE bundlehub_bundle SET indexed = {database.param} WHERE id = {database.param}"
    database.cursor().executemany(update, digests)


if __name__ == "__main__":
    times, *more = sys.argv[1:]
    with transaction():
        multiply(int(times), (*TABLES, *more))
        if "search" not in more:
            mark_indexed()
