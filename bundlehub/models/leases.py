"""Lets one process of many do a recurring thing."""

from ..clock import in_seconds, now
from .database import Model, transaction
from .fields import Moment, Text


class Lease(Model):
    name = Text(primary_key=True)
    until = Moment()

    class Meta:
        table_name = "bundlehub_turn"

    @classmethod
    def take(cls, name: str, seconds: float) -> bool:
        """True for one caller, and then for nobody until `seconds` have passed."""
        claim = cls.insert(name=name, until=in_seconds(seconds)).on_conflict(
            conflict_target=[cls.name], preserve=[cls.until], where=cls.until <= now()
        )
        with transaction():
            return bool(list(claim.returning(cls.name).execute()))

    @classmethod
    def renew(cls, name: str, seconds: float) -> None:
        """Hold it for so long from now, whoever holds it already."""
        row = cls.insert(name=name, until=in_seconds(seconds))
        with transaction():
            row.on_conflict(conflict_target=[cls.name], preserve=[cls.until]).execute()

    @classmethod
    def is_held(cls, name: str) -> bool:
        return cls.select().where(cls.name == name, cls.until > now()).exists()

    @classmethod
    def release(cls, name: str) -> None:
        with transaction():
            cls.delete().where(cls.name == name).execute()

    @classmethod
    def forget_ended(cls) -> None:
        with transaction():
            cls.delete().where(cls.until <= now()).execute()
