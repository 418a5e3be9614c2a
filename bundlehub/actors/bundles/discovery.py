"""Sources of new bundles. Each is an actor, so that one failing stops no other."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import dramatiq

from ...clock import in_seconds, now
from ...errors import BadReference, DatabaseUnavailable, Postponed, SettingsError
from ...models.bundles.nights import Source
from ...models.bundles.packages import Package
from ...models.bundles.scores import rescore
from ...models.database import transaction
from ...models.failures import Failure
from ...redaction import explain
from ...remotes.facts import Package as Listing
from ...remotes.references import Reference, parse_public_reference
from ...settings import get_settings
from ..base import HubActor, log
from ..middleware.boot import boot_checks
from ..wiring import broker, declare
from .heartbeat import in_hand
from .lanes import DISCOVERY, DISCOVERY_PRIORITY
from .updates import CHUNK, admit

Find = str | Listing


class SourceActor(HubActor):
    source: str
    configured = True
    afterwards: Callable[[], None] | None = None

    def finds(self, cursor: dict[str, Any]) -> Iterator[Find]:
        yield from (self.fn(cursor) if inspect.signature(self.fn).parameters else self.fn()) or ()

    def perform(self, message: dramatiq.Message[Any]) -> None:
        if not message.args:  # `my_source.send()`
            start_sources([self.source])
            return
        (number,) = message.args
        states = [each for each in Source.named([self.source]) if each.number == number and each.due_at]
        if not states:
            return
        with in_hand(lambda: Source.change(self.source, number, due_at=now())):
            self._read(states[0])
            if self.afterwards:
                self.afterwards()
        with transaction():
            Source.change(self.source, number, due_at=None, error=None, finished_at=now())
            Failure.delete().where(Failure.key == f"source:{self.source}").execute()
        self._wake_the_night()

    def retrying(self, message: dramatiq.Message[Any], error: BaseException, seconds: float) -> None:
        log.warning("source %s: %s; next try in %.0f s", self.source, explain(error), seconds)
        if message.args and not isinstance(error, DatabaseUnavailable):
            tries = Source.tries + int(not isinstance(error, Postponed))
            Source.change(
                self.source, message.args[0], due_at=in_seconds(seconds), tries=tries, error=explain(error)
            )
            self._wake_the_night()

    def set_aside(self, message: dramatiq.Message[Any], reason: str) -> None:
        with transaction():
            if not message.args or Source.change(self.source, message.args[0], due_at=None, error=reason):
                Failure.record(
                    key=f"source:{self.source}",
                    kind="source",
                    queue=message.queue_name,
                    reason=f"source {self.source}: {reason}",
                    body=self.source.encode(),
                )
        log.error("source %s: set aside: %s", self.source, reason)
        self._wake_the_night()

    def _read(self, state: Source) -> None:
        """Take in the finds as they come. The cursor is stored only after the finds that it covers."""
        finds: list[Find] = []

        def take_in() -> None:
            rescored = Package.record([find for find in finds if isinstance(find, Listing)], get_settings())
            new = admit(references_in(finds), self.source).new
            rescore(rescored, get_settings().weights)
            Source.change(self.source, state.number, cursor=state.cursor, found=Source.found + len(new))
            finds.clear()

        try:
            for find in self.finds(state.cursor):
                finds.append(find)
                if len(finds) >= CHUNK:
                    take_in()
        finally:
            take_in()

    def _wake_the_night(self) -> None:
        broker.get_actor("bundlehub.advance_nights").send()


_sources: dict[str, SourceActor] = {}


def source(fn: Callable[..., Iterable[Find]] | None = None, **options: Any) -> Any:
    """Make a function that yields repositories into a source that runs each night. Options are Dramatiq's.

    It yields OWNER/NAME or URLs; those that are not on an allowed host are passed over. If it takes an
    argument, that is a dict in which it may keep its place from one run to the next.
    """

    def register(fn: Callable[..., Iterable[Find]]) -> SourceActor:
        name = fn.__name__
        if name in _sources:
            raise SettingsError(f"source {name}: that name is taken; rename the function")
        defaults = {"queue_name": DISCOVERY, "priority": DISCOVERY_PRIORITY}
        _sources[name] = declare(fn, f"source.{name}", SourceActor, **defaults | options)
        _sources[name].source = name
        return _sources[name]

    return register if fn is None else register(fn)


def sources(names: Iterable[str] = ()) -> list[SourceActor]:
    """The sources with these names, or else all that are set up and not disabled."""
    for name in names:
        if name not in _sources:
            raise SettingsError(f"there is no source {name!r}; there are {', '.join(_sources)}")
        if not _sources[name].configured:
            raise SettingsError(f"the source {name} is not set up; see `sources` in the settings")
    if names:
        return [_sources[name] for name in dict.fromkeys(names)]
    disabled = get_settings().sources.disabled
    return [each for each in _sources.values() if each.configured and each.source not in disabled]


def start_sources(names: Iterable[str]) -> None:
    send_sources(Source.request(names))


def send_sources(states: Iterable[Source]) -> None:
    for state in states:
        if state.name in _sources:
            _sources[state.name].send(state.number)
        else:
            Source.change(state.name, state.number, due_at=None, error="no worker has loaded this source")


def references_in(finds: Iterable[Find]) -> list[Reference]:
    """The finds that name a repository on an allowed host."""
    references = []
    for find in finds:
        with suppress(BadReference):
            references.append(
                parse_public_reference(find.repository if isinstance(find, Listing) else find, get_settings())
            )
    return references


def _check_disabled() -> None:
    for name in get_settings().sources.disabled:
        if name not in _sources:
            raise SettingsError(
                f"sources.disabled: there is no source {name!r}; there are {', '.join(_sources)}"
            )


boot_checks.append(_check_disabled)
