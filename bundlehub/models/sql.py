"""Statements over whole batches. peewee's builder takes longer over a row than the database does."""

from collections.abc import Sequence
from functools import cache
from operator import itemgetter
from typing import Any

import msgspec
import peewee

from .database import engine
from .engines import Postgres
from .fields import Text


class Key(Text):
    """Text that is compared byte by byte: quicker to index, and in one order on both databases."""

    def ddl_datatype(self, ctx: Any) -> Any:
        return peewee.SQL("TEXT" if ctx.state.param == "?" else 'TEXT COLLATE "C"')


def on_postgres() -> bool:
    return isinstance(engine(), Postgres)


def run(sql: str, *parameters: Any) -> list[Any]:
    """Run SQL with `?` for parameters, and return its rows. One may be a list, for `rows` to unpack."""
    database = engine()
    values = []
    for each in parameters:
        if not isinstance(each, list):
            values.append(each)
        elif isinstance(database, Postgres):
            width = len(each[0]) if each else sql.count("unnest(?")
            values += (_array(list(map(itemgetter(column), each))) for column in range(width))
        else:
            values.append(msgspec.json.encode(each).decode())
    cursor = database.execute_sql(sql.replace("?", database.param), values)
    with database.outages():
        return cursor.fetchall() if sql.lstrip().startswith(("SELECT", "WITH")) or "RETURNING" in sql else []


def rows(*columns: str) -> str:
    """A subquery over one parameter, a list of rows.

    A column is text with no control character, or an integer if its name ends in `#`.
    """
    return _rows(columns, on_postgres())


@cache
def _rows(columns: Sequence[str], postgres: bool) -> str:
    cell = "unnest(?::{kind}[])" if postgres else "CAST(json_extract(value, '$[{i}]') AS {kind})"
    selected = ", ".join(
        f"{cell.format(i=i, kind='BIGINT' if name.endswith('#') else 'TEXT')} AS {name.rstrip('#')}"
        for i, name in enumerate(columns)
    )
    return f"(SELECT {selected}{'' if postgres else ' FROM json_each(?)'})"


def _array(column: Sequence[Any]) -> str:
    """An array's text is JSON but for its brackets and control characters. psycopg is slow to write it."""
    return f"{{{msgspec.json.encode(column)[1:-1].decode()}}}"


def lookup(table: str, columns: str, condition: str, *given: str) -> str:
    """A query that probes the table's index once for each row given. Parameters: the rows, then the place.

    The join's order is fixed because statistics lag behind a table that a flood is filling.
    """
    where = f"t.place = ? AND {condition}"
    if on_postgres():
        probe = f"LATERAL (SELECT * FROM {table} t WHERE {where} OFFSET 0) t"
        return f"SELECT {columns} FROM {rows(*given)} given, {probe}"
    return f"SELECT {columns} FROM {rows(*given)} given CROSS JOIN {table} t WHERE {where}"


def upsert(table: str, keys: Sequence[str], values: Sequence[str], alike: Sequence[str] = ()) -> str:
    """A statement that stores rows.

    Parameters: the place, a value for each column that is `alike` in all rows, then the rows without those.
    """
    varying = [name for name in (*keys, *values) if name not in alike]
    once = "".join(f" CAST(? AS {'BIGINT' if name.endswith('#') else 'TEXT'})," for name in alike)
    updates = ", ".join(f"{name} = excluded.{name}" for name in values)
    return (
        f"INSERT INTO {table} (place, {', '.join([*alike, *varying])}) SELECT ?,{once} *"
        f" FROM {rows(*varying)} given WHERE true"
        f" ON CONFLICT (place, {', '.join(keys)}) DO UPDATE SET {updates}"
    ).replace("#", "")


def store_wide(
    table: str,
    keys: Sequence[str],
    values: Sequence[str],
    place: str,
    data: list[Any],
    *,
    all_new: bool = False,
) -> None:
    """Store rows in which most columns are usually alike. Each such column is sent only once.

    `all_new` promises that the table has none of them, which spares the database looking for each.
    """
    columns = dict(zip((*keys, *values), zip(*data, strict=True), strict=True))
    alike = {name: c[0] for name, c in columns.items() if name != keys[0] and c.count(c[0]) == len(c)}
    varying = list(zip(*(column for name, column in columns.items() if name not in alike), strict=True))
    statement = upsert(table, keys, values, list(alike))
    run(statement.partition(" ON CONFLICT")[0] if all_new else statement, place, *alike.values(), varying)


def delete(table: str, keys: Sequence[str]) -> str:
    """A statement that deletes rows by their keys. Parameters: the place, then the keys."""
    names = ", ".join(name.rstrip("#") for name in keys)
    given = f"SELECT CAST(? AS TEXT), * FROM {rows(*keys)} given"
    return f"DELETE FROM {table} WHERE (place, {names}) IN ({given})"


def place_lock(kind: str, place: str) -> str:
    """The name of the lock that whoever changes a place's rows holds."""
    return f"{kind} {place}"


def lock_place(kind: str, place: str) -> None:
    engine().lock(place_lock(kind, place))


def place_json(place: str) -> dict[str, str]:
    city, dot, location = place.partition(".")
    if dot:
        return {"city": city, "location": location}
    return {"channel": place} if place else {}
