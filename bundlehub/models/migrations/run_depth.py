"""A run's `force` and `lazy`, which were never both set, become its `depth`."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    for statement in (
        "ALTER TABLE bundlehub_run ADD COLUMN depth INTEGER NOT NULL DEFAULT 1",
        'UPDATE bundlehub_run SET depth = CASE WHEN "force" THEN 2 WHEN lazy THEN 0 ELSE 1 END',
        'ALTER TABLE bundlehub_run DROP COLUMN "force"',
        "ALTER TABLE bundlehub_run DROP COLUMN lazy",
    ):
        database.execute_sql(statement)
