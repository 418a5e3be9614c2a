"""What all workers know of GitHub's rate limits."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from typing import NamedTuple

import peewee

from ...clock import now
from ...errors import QuotaSpent
from ...settings import Settings
from ..database import Model
from ..fields import Moment, Text
from ..rows import assign, changing, load_named
from .github_mutex import mutex_for
from .references import host_of
from .service_health import calling, check_pause

RESERVED_FOR_MANUAL_ADDS = 3  # REST requests that bulk work leaves for bundles added by hand.
GITHUB_API = "GitHub's API"  # Its name as a Service.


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
        return list(
            cls.select()
            .where(cls.account == _account(settings, settings.github_token))
            .order_by(cls.resource)
        )

    def closed_until(self, *, urgent: bool) -> datetime | None:
        kept = (
            0 if urgent or self.resource != "core" else min(RESERVED_FOR_MANUAL_ADDS, (self.limit or 0) // 20)
        )
        spent = self.remaining is not None and self.remaining <= kept
        ends = (self.blocked_until, self.reset_at if spent else None)
        return max((end for end in ends if end and end > now()), default=None)

    def check(self, *, urgent: bool) -> None:
        if until := self.closed_until(urgent=urgent):
            raise QuotaSpent(f"GitHub's {self.resource} quota is spent until {until:%H:%M:%S} UTC", until)


class SharedLedger:
    """The GitHub client's `Ledger`, kept in the database so that all workers share it."""

    def __init__(self, settings: Settings, *, urgent: bool, anonymous: bool = False) -> None:
        self._settings, self.urgent = settings, urgent
        self.account = _account(settings, None if anonymous else settings.github_token)
        self._mutex = mutex_for(f"github:{self.account}")

    def without_token(self) -> "SharedLedger":
        return SharedLedger(self._settings, urgent=self.urgent, anonymous=True)

    def is_open(self, resource: str) -> bool:
        try:
            self.check(resource)
        except QuotaSpent:
            return False
        return True

    def check(self, resource: str) -> None:
        """Raise QuotaSpent if no request may be sent now."""
        check_pause(GITHUB_API)
        if quota := load_named(Quota, f"{self.account}:{resource}"):
            quota.check(urgent=self.urgent)

    @contextmanager
    def request(self, resource: str) -> Iterator[None]:
        # An urgent REST request skips the mutex. It is too small to hit a limit, and somebody is waiting.
        in_turn = resource == "graphql" or not self.urgent
        check_pause(GITHUB_API)
        self._spend(resource)  # This is done before taking the mutex, to hold that as briefly as possible.
        with self._mutex.turn() if in_turn else nullcontext(), calling(GITHUB_API):
            yield

    def _spend(self, resource: str) -> None:
        # Counting a request before it is sent keeps many workers from overshooting together.
        with self._changing(resource) as quota:
            quota.check(urgent=self.urgent)
            if quota.remaining:
                quota.remaining -= 1

    def record(self, resource: str, limit: int, remaining: int, reset_at: datetime) -> None:
        with self._changing(resource) as quota:
            if quota.reset_at == reset_at and quota.remaining is not None:
                remaining = min(remaining, quota.remaining)  # Replies may arrive out of order.
            if reset_at > now() or quota.reset_at is None:
                assign(quota, limit=limit, remaining=remaining, reset_at=reset_at)

    def block(self, resource: str, until: datetime) -> None:
        with self._changing(resource) as quota:
            assign(quota, blocked_until=max(until, quota.blocked_until or until))

    def _changing(self, resource: str) -> AbstractContextManager[Quota]:
        return changing(Quota, f"{self.account}:{resource}", account=self.account, resource=resource)


class Outage(NamedTuple):
    reason: str  # For the operator.
    until: datetime | None


def github_outage(settings: Settings) -> Outage | None:
    """Why no repository on GitHub could be fetched or described now, if none could."""
    try:
        services = [check_pause(name) for name in (GITHUB_API, host_of(settings.github_url))]
        SharedLedger(settings, urgent=True).check("core")
    except QuotaSpent as error:
        return Outage(str(error), error.until)
    return next((Outage(each.problem, None) for each in services if each and each.is_failing), None)


def _account(settings: Settings, token: str | None) -> str:
    return hashlib.sha256(f"{settings.github_api_url} {token}".encode()).hexdigest()[:12]
