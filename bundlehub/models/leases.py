"""Named locks that expire, by which one process of many gets to do something."""

from ..clock import in_seconds, now
from .database import Model, transaction
from .fields import Moment, Text


class Lease(Model):
    """A lease with a `holder` can be extended and released by that holder alone.

    One without a holder is a plain timer, such as "this task has run within the last minute".
    """

    name = Text(primary_key=True)
    until = Moment()
    holder = Text(null=True)

    class Meta:
        table_name = "bundlehub_turn"

    @classmethod
    def take(cls, name: str, seconds: float, holder: str | None = None) -> bool:
        """Hold the lease for `seconds`. Return False if it is neither free nor already this holder's."""
        available = cls.until <= now()
        if holder is not None:
            available |= cls.holder == holder
        claim = cls.insert(name=name, until=in_seconds(seconds), holder=holder).on_conflict(
            conflict_target=[cls.name], preserve=[cls.until, cls.holder], where=available
        )
        with transaction():
            return bool(list(claim.returning(cls.name).execute()))

    @classmethod
    def renew(cls, name: str, seconds: float) -> None:
        """Make the lease end `seconds` from now, whether or not it is held."""
        row = cls.insert(name=name, until=in_seconds(seconds))
        with transaction():
            row.on_conflict(conflict_target=[cls.name], preserve=[cls.until]).execute()

    @classmethod
    def is_held(cls, name: str) -> bool:
        return cls.select().where(cls.name == name, cls.until > now()).exists()

    @classmethod
    def release(cls, name: str, holder: str | None = None) -> None:
        """End the lease. If a holder is given, a lease that has passed to another is left alone."""
        query = cls.delete().where(cls.name == name)
        with transaction():
            (query if holder is None else query.where(cls.holder == holder)).execute()

    @classmethod
    def forget_ended(cls) -> None:
        """Delete the ended timers. A holder's lease stays, to tell the next holder that the last one died."""
        with transaction():
            cls.delete().where(cls.until <= now(), cls.holder.is_null()).execute()

    @property
    def has_ended(self) -> bool:
        return bool(self.until <= now())
