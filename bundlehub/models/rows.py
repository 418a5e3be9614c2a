"""Reads and writes rows with plain statements, since peewee's builder costs more than the database does.

Every stage locks and saves its run, and a night saves every bundle. Measured on SQLite, a run with its bundle
loads in 0.06 ms where peewee takes 0.76, and 50 bundles are saved in 0.7 ms where `bulk_update` takes 3.4.
That is worth the use of peewee's private names, which stays within this module.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import peewee

from .database import Model, engine, transaction
from .fields import Json, Moment

Names = tuple[str, ...]
M = TypeVar("M", bound=Model)


def load_rows(
    model: type[Model], keys: Collection[Any], *, joined: Any = None, lock: bool = False, without: Names = ()
) -> list[Any]:
    """The rows with these primary keys, in order. `joined` is that key, to load the row that it refers to."""
    if not keys:
        return []
    database = engine()
    select, key = _select((model, joined.rel_model) if joined else (model,), without)
    sql = f"{select} WHERE {key} IN ({', '.join([database.param] * len(keys))}) ORDER BY {key}"
    if lock and database.for_update:
        sql += " FOR NO KEY UPDATE"
    with database.outages():
        found = database.execute_sql(sql, list(keys)).fetchall()
    rows = []
    for values in map(iter, found):
        rows.append(row := _take_row(model, values, without))
        if joined:
            row.__rel__[joined.name] = _take_row(joined.rel_model, values, without)
    return rows


def load_named(model: type[M], name: Any, *, lock: bool = False) -> M | None:
    """The row with this primary key."""
    return next(iter(load_rows(model, [name], lock=lock)), None)


@contextmanager
def changing(model: type[M], name: str, **values: Any) -> Iterator[M]:
    """Lock the row with this primary key, made from `values` if need be, and store what the block changes."""
    key: Any = model._meta.primary_key
    with transaction():
        while (row := load_named(model, name, lock=True)) is None:
            insert_rows(model, [defaults(model) | {key.name: name} | values], "DO NOTHING")
        yield row
        save_all([row])


def insert_rows(model: type[Model], rows: Sequence[Mapping[str, Any]], on_conflict: str = "") -> None:
    """Insert rows that all have the same keys. `on_conflict` is the SQL that follows ON CONFLICT."""
    if not rows:
        return
    fields = [model._meta.fields[name] for name in rows[0]]
    columns = ", ".join(f'"{field.column_name}"' for field in fields)
    marks = ", ".join([engine().param] * len(fields))
    sql = f"INSERT INTO {model._meta.table_name} ({columns}) VALUES ({marks})"
    values = [[field.db_value(row[field.name]) for field in fields] for row in rows]
    _execute_many(f"{sql} ON CONFLICT {on_conflict}" if on_conflict else sql, values)


def upsert_rows(model: type[Model], rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that all have the same keys. Where the primary key is taken, overwrite the given fields."""
    key = [field.column_name for field in model._meta.get_primary_keys()]
    given = [model._meta.fields[name].column_name for row in rows[:1] for name in row]
    newer = ", ".join(f'"{column}" = excluded."{column}"' for column in given if column not in key)
    insert_rows(model, rows, f"({', '.join(key)}) DO UPDATE SET {newer}")


def assign(row: Model, **values: Any) -> None:
    """Set the fields that differ, so that `save_all` writes no others."""
    for name, value in values.items():
        if row.__data__.get(name) != value:
            setattr(row, name, value)


def save_all(rows: Iterable[Any]) -> None:
    """Write the changed fields of rows that exist."""
    groups = defaultdict(list)
    for row in rows:
        if row._dirty:
            groups[type(row), tuple(sorted(row._dirty))].append(row)
    for (model, names), group in groups.items():
        model.before_saving(group)
        for row in group:
            row._dirty.clear()
        *changed, key = fields = [*(model._meta.fields[name] for name in names), model._meta.primary_key]
        mark = engine().param
        columns = ", ".join(f'"{field.column_name}" = {mark}' for field in changed)
        sql = f'UPDATE {model._meta.table_name} SET {columns} WHERE "{key.column_name}" = {mark}'
        _execute_many(sql, [[field.db_value(row.__data__[field.name]) for field in fields] for row in group])


def defaults(model: type[Model], *, but: Collection[str] = ()) -> dict[str, Any]:
    """The values of a new row."""
    blank = model().__data__
    return {name: blank.get(name) for name in model._meta.fields if name not in but}


def tuples(query: Any) -> list[Any]:
    return list(query.tuples())


def locked(query: Any) -> Any:
    """The query, holding its rows until the transaction ends. On SQLite the transaction holds them all."""
    # Always a new query, since one that has run answers again with the rows that it found then.
    return query.for_update("FOR NO KEY UPDATE") if engine().for_update else query.clone()


def _execute_many(sql: str, values: list[list[Any]]) -> None:
    with transaction(), engine().outages():
        if len(values) == 1:  # psycopg's executemany sets up a pipeline, which costs more than one row.
            engine().cursor().execute(sql, values[0])
        else:
            engine().cursor().executemany(sql, values)


@cache
def _select(models: tuple[type[Model], ...], without: Names) -> tuple[str, str]:
    """The start of a query that joins the models by their primary keys, and the first one's key."""

    def column(field: Any) -> str:
        return f'{field.model._meta.table_name}."{field.column_name}"'

    first, *others = (model._meta for model in models)
    key = column(first.primary_key)
    fields = (model._meta.fields[name] for model in models for name in _layout(model, without)[0])
    columns = ", ".join(map(column, fields))
    joins = "".join(f" JOIN {each.table_name} ON {column(each.primary_key)} = {key}" for each in others)
    return f"SELECT {columns} FROM {first.table_name}{joins}", key


@cache
def _layout(model: type[Model], without: Names) -> tuple[list[str], list[Any]]:
    """The names to read, and those of their fields that the drivers do not return as they are."""
    fields = [field for field in model._meta.sorted_fields if field.name not in without]
    converted = [field for field in fields if isinstance(field, Json | Moment | peewee.BooleanField)]
    return [field.name for field in fields], converted


def _take_row(model: type[Model], values: Iterable[Any], without: Names) -> Model:
    row, (names, converted) = model(__no_default__=True), _layout(model, without)
    data = row.__data__ = dict(zip(names, values, strict=False))
    for field in converted:
        data[field.name] = field.python_value(data[field.name])
    return row
