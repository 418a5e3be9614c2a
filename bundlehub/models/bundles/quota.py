"""What all workers know of GitHub's rate limits."""

import hashlib
from datetime import datetime

import peewee

from ...clock import now
from ...errors import QuotaSpent
from ...settings import Settings
from ..database import Model, transaction
from ..fields import Moment, Text
from ..rows import assign, insert_rows, locked, save_all

KEPT_FOR_HANDS = 3  # REST requests that bulk work leaves for bundles added by hand.


class Quota(Model):
    key = Text(primary_key=True)
    account = Text()  # A digest of the API's address and the token, since each pair has its own quota.
    resource = Text()
    limit = peewee.IntegerField(null=True)
    remaining = peewee.IntegerField(null=True)
    reset_at = Moment(null=True)
    blocked_until = Moment(null=True)

    @classmethod
    def known(cls, settings: Settings) -> list["Quota"]:
        return list(cls.select().where(cls.account == _account(settings)).order_by(cls.resource))

    def closed_until(self, *, urgent: bool) -> datetime | None:
        kept = 0 if urgent or self.resource != "core" else min(KEPT_FOR_HANDS, (self.limit or 0) // 20)
        spent = self.remaining is not None and self.remaining <= kept
        ends = (self.blocked_until, self.reset_at if spent else None)
        return max((end for end in ends if end and end > now()), default=None)


class Ledger:
    """The quota as the GitHub client sees it."""

    def __init__(self, settings: Settings, *, urgent: bool) -> None:
        self.account, self.urgent = _account(settings), urgent

    def is_open(self, resource: str) -> bool:
        quota = Quota.get_or_none(Quota.key == f"{self.account}:{resource}")
        return quota is None or quota.closed_until(urgent=self.urgent) is None

    def spend(self, resource: str) -> None:
        # Counting a request before it is sent keeps many workers from overshooting together.
        with transaction():
            quota = self._locked(resource)
            if until := quota.closed_until(urgent=self.urgent):
                raise QuotaSpent(f"GitHub's {resource} quota is spent until {until:%H:%M:%S} UTC", until)
            if quota.remaining:
                quota.remaining -= 1
                save_all([quota])

    def record(self, resource: str, limit: int, remaining: int, reset_at: datetime) -> None:
        with transaction():
            quota = self._locked(resource)
            if quota.reset_at == reset_at and quota.remaining is not None:
                remaining = min(remaining, quota.remaining)  # Replies overtake each other.
            if reset_at > now() or quota.reset_at is None:
                assign(quota, limit=limit, remaining=remaining, reset_at=reset_at)
                save_all([quota])

    def block(self, resource: str, until: datetime) -> None:
        with transaction():
            quota = self._locked(resource)
            assign(quota, blocked_until=max(until, quota.blocked_until or until))
            save_all([quota])

    def _locked(self, resource: str) -> Quota:
        key = f"{self.account}:{resource}"
        while (quota := locked(Quota.select().where(Quota.key == key)).first()) is None:
            insert_rows(Quota, [{"key": key, "account": self.account, "resource": resource}], "DO NOTHING")
        return quota


def _account(settings: Settings) -> str:
    return hashlib.sha256(f"{settings.github_api_url} {settings.github_token}".encode()).hexdigest()[:12]
