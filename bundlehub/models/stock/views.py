"""The public SQL views. A release may add a column at the end, and must never change or remove one."""

from .updates import UNDATED

_OWN_FIELDS = "('name', 'description', 'images', 'packaging')"
_QUANTITY = "CAST(counted AS NUMERIC) + CAST(moved AS NUMERIC)"
# The city, the location and the channel of a row's place.
_POSTGRES_PLACE = (
    "nullif(split_part(place, '.', 1), place)",
    "nullif(split_part(place, '.', 2), '')",
    "CASE WHEN strpos(place, '.') = 0 THEN nullif(place, '') END",
)
_SQLITE_PLACE = (
    "CASE WHEN instr(place, '.') THEN substr(place, 1, instr(place, '.') - 1) END",
    "CASE WHEN instr(place, '.') THEN substr(place, instr(place, '.') + 1) END",
    "CASE WHEN NOT instr(place, '.') THEN nullif(place, '') END",
)

#: For each table, the computed columns on which PostgreSQL should keep statistics. Without them it expects
#: a handful of rows from any filter on a view, and joins a whole city's stock row by row.
STATISTICS = {
    "bundlehub_stock": (*_POSTGRES_PLACE[:2], _QUANTITY),
    "bundlehub_price": _POSTGRES_PLACE,
    "bundlehub_product": _POSTGRES_PLACE,
}


def views(postgres: bool) -> dict[str, str]:
    """The query of each view, by its name."""
    city, location, channel = _POSTGRES_PLACE if postgres else _SQLITE_PLACE
    at_location = f"sku, {city} AS city, {location} AS location"
    place = f"{at_location}, {channel} AS channel"
    return {
        "bundlehub_current_stock": _stock(at_location, postgres),
        "bundlehub_current_prices": _prices(place, postgres),
        "bundlehub_current_products": (_postgres_products if postgres else _sqlite_products)(place),
    }


def _stock(place: str, postgres: bool) -> str:
    # SQLite's fractions are floats, and 0.1 + 0.2 should still be 0.3.
    rounded = f"CASE typeof({_QUANTITY}) WHEN 'integer' THEN {_QUANTITY} ELSE round({_QUANTITY}, 9) END"
    quantity = _QUANTITY if postgres else f"CAST({rounded} AS NUMERIC)"
    at = _time(f"{'greatest' if postgres else 'max'}(counted_at, moved_at)", postgres)
    return f"SELECT {place}, {quantity} AS quantity, {at} AS at FROM bundlehub_stock"


def _prices(place: str, postgres: bool) -> str:
    """The rule of `price_rules.rank`, for general prices. It reads the clock, and so needs no worker."""
    if postgres:
        now = "(SELECT CAST(extract(epoch FROM statement_timestamp()) * 1000000 AS BIGINT))"
    else:
        now = "(SELECT strftime('%s', 'now') * 1000000 + substr(strftime('%f', 'now'), 4) * 1000 + 999)"

    def applies(row: str) -> str:
        return (
            f"{row}.price_list = '' AND {row}.min_quantity = '1' AND {row}.price <> ''"
            f" AND ({row}.valid_from = {UNDATED} OR {row}.valid_from <= {now})"
            f" AND ({row}.valid_to IS NULL OR {row}.valid_to > {now})"
        )

    return (
        f"SELECT {place}, currency, CAST(nullif(price, '') AS NUMERIC) AS price,"
        f" {_time('stamp', postgres)} AS at FROM bundlehub_price p WHERE {applies('p')} AND NOT EXISTS ("
        f"SELECT 1 FROM bundlehub_price later WHERE later.valid_from > {UNDATED} AND {applies('later')}"
        " AND later.sku = p.sku AND later.place = p.place AND later.currency = p.currency"
        " AND later.valid_from > p.valid_from)"
    )


def _postgres_products(place: str) -> str:
    # One value that jsonb refuses would fail the whole query. So a NUL is replaced, and a value with a huge
    # exponent stays text.
    value = (
        r"""CASE WHEN value ->> 1 ~ '^(?!").*E[+-][0-9]{5}' THEN value -> 1"""
        r" ELSE replace(replace(value ->> 1, '\\', '\u005c'), '\u0000', '\ufffd')::jsonb END"
    )
    return (
        f"SELECT {place}, entry ->> 'name' AS name, entry ->> 'description' AS description,"
        " coalesce(nullif(entry -> 'images', 'null'), '[]') AS images,"
        f" entry - ARRAY[{_OWN_FIELDS[1:-1]}] AS attributes, {_time('stamp', True)} AS at"
        f" FROM bundlehub_product LEFT JOIN LATERAL (SELECT jsonb_object_agg(key, {value}) AS entry,"
        " max((value ->> 0)::bigint) AS stamp FROM jsonb_each(fields::jsonb) WHERE value ->> 1 <> ''"
        ") present ON true WHERE deleted = 0"
    )


def _sqlite_products(place: str) -> str:
    def field(name: str) -> str:
        return f"json_extract(nullif(json_extract(fields, '$.{name}[1]'), ''), '$')"

    text, stamp = "json_extract(value, '$[1]')", "json_extract(value, '$[0]')"
    present = f"FROM json_each(fields) WHERE {text} <> ''"
    return (
        f"SELECT {place}, {field('name')} AS name, {field('description')} AS description,"
        f" coalesce({field('images')}, '[]') AS images,"
        f" (SELECT json_group_object(key, json({text})) {present}"
        f" AND key NOT IN {_OWN_FIELDS}) AS attributes,"
        f" {_time(f'(SELECT max({stamp}) {present})', False)} AS at FROM bundlehub_product WHERE deleted = 0"
    )


def _time(stamp: str, postgres: bool) -> str:
    """On SQLite it is text in UTC, in the form that its date functions and Django read."""
    if postgres:
        return f"TIMESTAMPTZ 'epoch' + {stamp} * INTERVAL '1 microsecond'"
    return f"datetime({stamp} / 1000000, 'unixepoch') || '.' || substr(1000000 + {stamp} % 1000000, 2)"
