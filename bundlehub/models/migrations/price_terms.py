"""A price gets dates, a list and a tier, and a catalog entry can be deleted."""

from ..engines import Engine, Postgres

_KEY = "sku, place, currency, price_list, min_quantity, valid_from"
_OLD_COLUMNS = "place, sku, currency, price, stamp, corrected, inherited"


def migrate(database: Engine) -> None:
    is_postgres = isinstance(database, Postgres)
    key, big, small = (
        ('TEXT COLLATE "C"', "BIGINT", "SMALLINT") if is_postgres else ("TEXT", "INTEGER", "INTEGER")
    )
    columns = (
        f"price_list {key} NOT NULL DEFAULT ''",
        f"min_quantity {key} NOT NULL DEFAULT '1'",
        f"valid_from {big} NOT NULL DEFAULT -2",
        f"announced {small} NOT NULL DEFAULT 1",
        *(f"{name} {big}" for name in ("valid_to", "next_change", "ended_at")),
    )
    if is_postgres:
        prices = [
            f"ALTER TABLE bundlehub_price {', '.join(f'ADD COLUMN {each}' for each in columns)},"
            f" DROP CONSTRAINT bundlehub_price_pkey, ADD PRIMARY KEY ({_KEY})",
        ]
    else:  # SQLite cannot change a primary key.
        prices = [
            "CREATE TABLE bundlehub_new_price (place TEXT NOT NULL, sku TEXT NOT NULL,"
            " currency TEXT NOT NULL, price TEXT NOT NULL, stamp INTEGER NOT NULL, corrected TEXT NOT NULL,"
            f" inherited INTEGER NOT NULL, {', '.join(columns)}, PRIMARY KEY ({_KEY}))",
            f"INSERT INTO bundlehub_new_price ({_OLD_COLUMNS}) SELECT {_OLD_COLUMNS} FROM bundlehub_price",
            "DROP TABLE bundlehub_price",
            "ALTER TABLE bundlehub_new_price RENAME TO bundlehub_price",
        ]
    for statement in (
        *prices,
        f"ALTER TABLE bundlehub_product ADD COLUMN deleted {small} NOT NULL DEFAULT 0",
        f"ALTER TABLE bundlehub_shared ADD COLUMN has_at {small} NOT NULL DEFAULT 0",
        f"ALTER TABLE bundlehub_shared ADD COLUMN ended_at {big}",
        # A shared price was named by its currency, and is now named by all its terms.
        """UPDATE bundlehub_shared SET name = '["' || name || '","","1",-2]'"""
        " WHERE substr(place, 1, 8) = 'pricing '",
        "CREATE INDEX bundlehub_price_dated ON bundlehub_price (sku, place, valid_from)"
        " WHERE valid_from > -2",
        *(
            f"CREATE INDEX bundlehub_{table}_{column} ON bundlehub_{table} ({column})"
            f" WHERE {column} IS NOT NULL"
            for table, column in (("price", "next_change"), ("price", "ended_at"), ("shared", "ended_at"))
        ),
    ):
        database.execute_sql(statement)
