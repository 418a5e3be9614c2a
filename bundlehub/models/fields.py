"""Columns that hold the same values on SQLite and on PostgreSQL."""

import json
from datetime import UTC, datetime
from typing import Any

import peewee


class Text(peewee.Field):
    """Any string. PostgreSQL refuses NUL, and both databases refuse half a surrogate pair."""

    field_type = "TEXT"

    def db_value(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return value.replace("\0", "\ufffd").encode(errors="replace").decode()


class Serial(peewee.AutoField):
    """A key that numbers the rows. No number is used twice, which SQLite must be told."""

    def ddl(self, ctx: Any) -> Any:
        column = super().ddl(ctx)
        return peewee.NodeList((column, peewee.SQL("AUTOINCREMENT"))) if ctx.state.param == "?" else column


class BigSerial(Serial):
    field_type = "BIGAUTO"


class Bytes(peewee.Field):
    field_type = "BLOB"


class Json(peewee.Field):
    field_type = "TEXT"

    def db_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def python_value(self, value: str | None) -> Any:
        return None if value is None else json.loads(value)


class Moment(peewee.Field):
    """A time with its zone, read back in UTC. On SQLite it is text that sorts in time order."""

    field_type = "TIMESTAMPTZ"

    def db_value(self, value: datetime | None) -> str | None:
        return None if value is None else value.astimezone(UTC).isoformat(timespec="microseconds")

    def python_value(self, value: datetime | str | None) -> datetime | None:
        if isinstance(value, str):
            return datetime.fromisoformat(value)
        return None if value is None else value.astimezone(UTC)
