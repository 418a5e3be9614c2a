"""What tells this database from another, and what its workers want a person to know."""

import uuid
from collections.abc import Collection, Mapping

import peewee

from ..clock import in_seconds, now
from .database import Model, engine, transaction
from .fields import Moment, Text
from .sql import on_postgres, run


def is_read_only() -> bool:
    return on_postgres() and run("SELECT current_setting('transaction_read_only')")[0][0] == "on"


class Installation(Model):
    """Two rows, each written on first use: a random token, and where the database was at that time."""

    TOKEN, FIRST_PLACE = 1, 2

    id = peewee.IntegerField(primary_key=True)
    token = Text()

    @classmethod
    def identity(cls) -> str:
        """A copy of a database has its token, so its name counts too, and its place if that is a new one."""
        parts, place = [cls._first(cls.TOKEN, uuid.uuid4().hex)], engine().place()
        if on_postgres():
            parts.append(run("SELECT current_database()")[0][0])
        if place and cls._first(cls.FIRST_PLACE, place) != place:
            parts.append(place)
        return " ".join(parts)

    @classmethod
    def _first(cls, id: int, value: str) -> str:
        """The first value that this row was ever offered."""
        while (found := cls.select(cls.token).where(cls.id == id).scalar()) is None:
            with transaction():
                cls.insert(id=id, token=value).on_conflict_ignore().execute()
        return str(found)


class Alert(Model):
    """Trouble that only a worker can see. It lapses unless it is renewed, so a dead worker leaves none."""

    key = Text(primary_key=True)
    text = Text()
    until = Moment()

    @classmethod
    def post(cls, texts: Mapping[str, str], seconds: float) -> None:
        with transaction():
            cls.delete().where(cls.until <= now()).execute()
            for key, text in texts.items():
                row = cls.insert(key=key, text=text, until=in_seconds(seconds))
                row.on_conflict(conflict_target=[cls.key], preserve=[cls.text, cls.until]).execute()

    @classmethod
    def withdraw(cls, keys: Collection[str]) -> None:
        if keys:
            with transaction():
                cls.delete().where(cls.key.in_(list(keys))).execute()

    @classmethod
    def standing(cls, prefix: str = "") -> dict[str, str]:
        rows = cls.select().where((cls.until > now()) & cls.key.startswith(prefix)).order_by(cls.key)
        return {row.key: row.text for row in rows}
