"""Writes many rows with one prepared statement. peewee's query builder costs more than the write."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .database import Model, engine, transaction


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
            row._dirty.clear()
    for (model, names), group in groups.items():
        *changed, key = fields = [*(model._meta.fields[name] for name in names), model._meta.primary_key]
        mark = engine().param
        columns = ", ".join(f'"{field.column_name}" = {mark}' for field in changed)
        sql = f'UPDATE {model._meta.table_name} SET {columns} WHERE "{key.column_name}" = {mark}'
        _execute_many(sql, [[field.db_value(row.__data__[field.name]) for field in fields] for row in group])


def tuples(query: Any) -> list[Any]:
    return list(query.tuples())


def locked(query: Any) -> Any:
    """The query, holding its rows until the transaction ends. On SQLite the transaction holds them all."""
    return query.for_update("FOR NO KEY UPDATE") if engine().for_update else query


def _execute_many(sql: str, values: list[list[Any]]) -> None:
    with transaction(), engine().outages():
        engine().cursor().executemany(sql, values)
