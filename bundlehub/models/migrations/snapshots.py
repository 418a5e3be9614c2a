"""Adds what snapshots, corrections, history, shared prices and renamed locations need."""

from ..engines import Engine, Postgres

_COLUMNS = {
    "stock": ("undated_at {big} DEFAULT -1", "listed {big} DEFAULT 0", "counts TEXT NOT NULL DEFAULT ''"),
    "price": ("corrected TEXT NOT NULL DEFAULT ''", "inherited {small} DEFAULT 0"),
    "kept": ("headers TEXT", '"timestamp" {optional_big}'),
}
_TABLES = {
    "redirect": "routing_key {key} PRIMARY KEY, new_key {key}",
    "place": "kind {key}, place {key}, floor {big}, swept_at {big}, folded_before {big},"
    " PRIMARY KEY (kind, place)",
    "part": "place {key}, snapshot {key}, part INTEGER NOT NULL, parts INTEGER NOT NULL, name TEXT NOT NULL,"
    " at {optional_big}, stamp {big}, digest TEXT NOT NULL, counts TEXT, received {big}, reported {small},"
    " PRIMARY KEY (place, snapshot, part)",
    "shared": "place {key}, sku {key}, name {key}, stamp {big}, text TEXT NOT NULL, corrected TEXT NOT NULL,"
    " serial {big}, PRIMARY KEY (sku, place, name)",
    "heir": "place {key}, source {key}, serial {big}, PRIMARY KEY (place, source)",
}


def migrate(database: Engine) -> None:
    key, big, small = (
        ('TEXT COLLATE "C"', "BIGINT", "SMALLINT")
        if isinstance(database, Postgres)
        else ("TEXT", "INTEGER", "INTEGER")
    )
    types = {
        "key": f"{key} NOT NULL",
        "big": f"{big} NOT NULL",
        "small": f"{small} NOT NULL",
        "optional_big": big,
    }
    for statement in (
        *(
            f"ALTER TABLE bundlehub_{table} ADD COLUMN {each}"
            for table in _COLUMNS
            for each in _COLUMNS[table]
        ),
        *(f"CREATE TABLE bundlehub_{table} ({columns})" for table, columns in _TABLES.items()),
        "CREATE INDEX bundlehub_shared_place_serial ON bundlehub_shared (place, serial)",
        # A history starts at the one count that is known.
        "UPDATE bundlehub_stock SET counts = '~ ' || counted_at || ':' || counted WHERE counted_at >= 0",
        # What has been folded was received before the oldest movement that is left.
        "INSERT INTO bundlehub_place SELECT 'inventory', place, -1, -1, coalesce("
        " (SELECT min(received) FROM bundlehub_movement m WHERE m.place = s.place),"
        " (SELECT max(stamp) + 1 FROM bundlehub_queue_log), -1"
        ") FROM bundlehub_stock s WHERE folded_until >= 0 GROUP BY place",
    ):
        database.execute_sql(statement.format(**types))
