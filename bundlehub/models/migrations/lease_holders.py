"""A lease gets a holder, and the subscribers' leases move from their own table to that of all leases."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    for statement in (
        "ALTER TABLE bundlehub_turn ADD COLUMN holder TEXT",
        "INSERT INTO bundlehub_turn (name, until, holder)"
        " SELECT 'subscriber ' || subscriber, held_until, holder"
        " FROM bundlehub_subscription WHERE holder IS NOT NULL",
        "ALTER TABLE bundlehub_subscription DROP COLUMN holder",
        "ALTER TABLE bundlehub_subscription DROP COLUMN held_until",
    ):
        database.execute_sql(statement)
