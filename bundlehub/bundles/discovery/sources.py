"""Sources of new bundles. Each is an actor, so that one failing stops no other."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import dramatiq

from ...errors import BadReference, DatabaseUnavailable, SettingsError
from ...models.bundles.fetched import PackagistEntry
from ...models.bundles.nights import Source
from ...models.bundles.references import Reference, parse_public_reference
from ...models.database import transaction
from ...models.queues.failures import Failure
from ...redaction import explain
from ...runtime.actor import HubActor, log
from ...runtime.app import app
from ...runtime.periodic import heartbeat
from ...runtime.retry import is_wait
from ...settings import Settings
from ..pipeline.add_update_remove import CHUNK, admit
from ..pipeline.packagist_facts import record_packages
from ..pipeline.run_queues import DISCOVERY

Find = str | PackagistEntry | Reference


class SourceActor(HubActor):
    """The actor of one source. Its message holds a request number, and is ignored if that is outdated."""

    source: str
    needs: str | None = None  # The setting under `sources` that this source requires.
    afterwards: Callable[[Settings], None] | None = None

    @property
    def configured(self) -> bool:
        return not self.needs or bool(getattr(self.settings.sources, self.needs))

    def finds(self, cursor: dict[str, Any]) -> Iterator[Find]:
        yield from (self.fn(cursor) if inspect.signature(self.fn).parameters else self.fn()) or ()

    def perform(self, message: dramatiq.Message[Any]) -> None:
        if not message.args:  # `my_source.send()`
            start_sources([self.source])
        elif state := self._state(message):
            with heartbeat(state.touch):
                self._read(state)
                if self.afterwards:
                    self.afterwards(self.settings)
            with transaction():
                state.close()
                Failure.forget(f"source:{self.source}")
            _wake_the_night()

    def retrying(self, message: dramatiq.Message[Any], error: BaseException, seconds: float) -> None:
        log.warning("source %s: %s; next try in %.0f s", self.source, explain(error), seconds)
        if not isinstance(error, DatabaseUnavailable) and (state := self._state(message)):
            state.delay(explain(error), seconds, counts=not is_wait(error))
            _wake_the_night()

    def set_aside(self, message: dramatiq.Message[Any], reason: str, error: BaseException | None) -> None:
        with transaction():
            if not message.args or ((state := self._state(message)) and state.close(reason)):
                Failure.record(
                    key=f"source:{self.source}",
                    kind="source",
                    queue=message.queue_name,
                    reason=f"source {self.source}: {reason}",
                    body=self.source.encode(),
                    error=error,
                )
        log.error("source %s: set aside: %s", self.source, reason)
        _wake_the_night()

    def _state(self, message: dramatiq.Message[Any]) -> Source | None:
        return Source.current(self.source, message.args[0]) if message.args else None

    def _read(self, state: Source) -> None:
        """Store the finds in chunks as they come. The cursor is saved only after the finds that it covers."""
        finds: list[Find] = []

        def take_in() -> None:
            record_packages([find for find in finds if isinstance(find, PackagistEntry)], self.settings)
            new = admit(references_in(finds, self.settings), self.source).new
            state.advance(len(new))
            finds.clear()

        try:
            for find in self.finds(state.cursor):
                finds.append(find)
                if len(finds) >= CHUNK:
                    take_in()
        finally:
            take_in()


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
        actor: Any = app.actor(DISCOVERY, f"source.{name}", SourceActor, **options)(fn)
        actor.source, _sources[name] = name, actor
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
    disabled = app.settings.sources.disabled
    return [each for each in _sources.values() if each.configured and each.source not in disabled]


def start_sources(names: Iterable[str]) -> None:
    send_sources(Source.request(names))


def send_sources(states: Iterable[Source]) -> None:
    for state in states:
        if state.name in _sources:
            _sources[state.name].send(state.number)
        else:
            state.close("no worker has loaded this source")


def references_in(finds: Iterable[Find], settings: Settings) -> list[Reference]:
    """The finds that name a repository on an allowed host, or in one of the user's organisations."""
    references = []
    for find in finds:
        if isinstance(find, Reference):
            references.append(find)
            continue
        with suppress(BadReference):
            references.append(
                parse_public_reference(
                    find.repository if isinstance(find, PackagistEntry) else find, settings
                )
            )
    return references


def _wake_the_night() -> None:
    app.actors["advance_nights"].send()


@app.check
def _check_disabled() -> None:
    for name in app.settings.sources.disabled:
        if name not in _sources:
            raise SettingsError(
                f"sources.disabled: there is no source {name!r}; there are {', '.join(_sources)}"
            )
