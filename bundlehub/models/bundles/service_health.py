"""What all workers know of each outside service: whether it wants a pause, is down or refuses our token."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

import peewee

from ...clock import in_seconds, now
from ...errors import AccessDenied, BadToken, QuotaSpent, Throttled, Unavailable
from ...redaction import explain
from ..database import Model
from ..fields import Moment, Text
from ..rows import assign, changing, load_named

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 60, 3600
RELAPSE = timedelta(minutes=5)  # Being throttled this soon after a pause means that it was too short.
LONG_PAUSE = timedelta(minutes=3)  # A longer pause is reported to the operator.


class Service(Model):
    """A git host or an API. One that has never given trouble has no row."""

    name = Text(primary_key=True)
    problem = Text(null=True)  # How the last request failed. The next one that works clears it.
    problem_at = Moment(null=True)
    refuses_token = peewee.BooleanField(default=False)
    paused_until = Moment(null=True)
    relapses = peewee.IntegerField(default=0)

    @property
    def is_paused(self) -> bool:
        return bool(self.paused_until and self.paused_until > now())

    @property
    def is_failing(self) -> bool:
        """Whether the last error is recent.

        A refused token counts for longer, since it does not fix itself.
        """
        return bool(self.problem) and now() - self.problem_at < (
            timedelta(days=2) if self.refuses_token else RELAPSE
        )

    def waiting(self) -> QuotaSpent:
        until: datetime = self.paused_until
        return QuotaSpent(f"{self.problem}; no worker asks it until {until:%H:%M:%S} UTC", until)


@contextmanager
def calling(name: str) -> Iterator[None]:
    """Wrap one request to a service, and record how it ends.

    While the service is paused this raises `QuotaSpent`, which delays the work without using up a retry.
    """
    known = check_pause(name)
    try:
        yield
    except Throttled as error:
        raise _pause(name, error).waiting() from None
    except (BadToken, Unavailable) as error:
        if not isinstance(error, AccessDenied):  # That is about one repository.
            _note(name, error)
        raise
    if known and known.problem:
        _note(name, None)


def check_pause(name: str) -> Service | None:
    service = load_named(Service, name)
    if service and service.is_paused:
        raise service.waiting()
    return service


def troubles() -> list[str]:
    """The problems that the operator should see: refused tokens and long pauses."""
    found = []
    for service in Service.select().where(Service.problem.is_null(False)).order_by(Service.name):
        if service.is_paused and service.paused_until - service.problem_at > LONG_PAUSE:
            found.append(str(service.waiting()))
        elif service.refuses_token and service.is_failing:
            found.append(service.problem)
    return found


def _pause(name: str, error: Throttled) -> Service:
    """Pause a service for as long as it asks. If it names no time, double the pause on each repeat."""
    with changing(Service, name) as service:
        # Refusals of requests that were already in flight do not lengthen the pause.
        if not service.is_paused:
            relapsed = service.paused_until and now() - service.paused_until < RELAPSE
            assign(service, relapses=service.relapses + 1 if relapsed else 0, problem_at=now())
            seconds = min(FIRST_PAUSE_SECONDS * 2 ** min(service.relapses, 10), LONGEST_PAUSE_SECONDS)
            assign(service, paused_until=error.until if error.stated else in_seconds(seconds))
        elif error.stated and error.until:
            assign(service, paused_until=max(service.paused_until, error.until))
        assign(service, problem=explain(error), refuses_token=False)
    return service


def _note(name: str, error: Exception | None) -> None:
    with changing(Service, name) as service:
        if not service.is_paused:
            problem = explain(error) if error else None
            assign(service, problem=problem, problem_at=now(), refuses_token=isinstance(error, BadToken))
