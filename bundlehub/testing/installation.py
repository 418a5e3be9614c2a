"""A whole installation in the caller's process and thread, with no server and no network."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from ..bundles.git.builder import FileChanges, RepositoryBuilder
from ..bundles.pipeline import add_update_remove
from ..bundles.pipeline.stages import withdraw_stage
from ..bundles.records import Bundle
from ..errors import BadReference, IndexingFailed, LimitExceeded, SettingsError
from ..models.bundles import identity, lookups
from ..models.bundles.references import Reference, parse_reference
from ..models.bundles.runs import Run
from ..models.queues.events import DECLARED, REPLAYING, EventBatch, Subscription
from ..models.queues.failures import Failure
from ..models.rows import assign
from ..runtime.app import app
from ..runtime.events.event import NAMES, Event, read_events
from ..runtime.events.replay import next_batch
from ..runtime.events.subscribers import subscribers
from ..scoring.registry import RULES
from ..settings import Settings, key_hint
from ..stock.queues.publishing import publish
from ..stock.queues.topology import topology_of
from .inline import InlineBroker, InlineExchange

MOST_STEPS = 100_000
_RECORDER = "(sandbox)"
_OWN_SETTINGS = ("file", "origins", "home", "database_url", "broker_url", "events", "prometheus")


class Sandbox:
    """Within it, bundlehub's functions and actors, and your own actors, all use this installation."""

    def __init__(self, broker: InlineBroker, exchange: InlineExchange) -> None:
        self._broker, self._exchange = broker, exchange
        #: Every event so far, oldest first. Clear it to look at what follows.
        self.events: list[Event] = []
        #: The SQLite file that has the views. To join them with your own tables, put those there too.
        self.database_path: Path = app.settings.embedded_database

    def repository(self, name: str, files: FileChanges | None = None, **facts: Any) -> RepositoryBuilder:
        """Make up a bundle's repository, or commit more files to it. Call `commit` and `tag` on the result.

        A new one has a composer.json and a README, unless `files` has those. `facts` stand for what GitHub
        would say: `stars`, `forks`, `watchers`, `open_issues`, `archived`, `fork` and `public`.
        """
        known = ("stars", "forks", "watchers", "open_issues", "archived", "fork", "public")
        for key in facts.keys() - known:
            raise TypeError(f"a repository has no fact {key!r}; {key_hint(key, known)}")
        reference = parse_reference(name, app.settings)
        if reference.host is None:
            raise BadReference("name it OWNER/NAME; `index` takes a real folder as it is")
        builder = RepositoryBuilder(app.settings.home / "repositories" / reference.name.lower())
        if builder.head is None:
            given = {**_first_files(reference), **(files or {})}
            builder.commit({path: content for path, content in given.items() if content is not None})
            identity.register([reference.served_from(builder.path)], identity.BY_HAND)
        elif files:
            builder.commit(files)
        with lookups.runs_by_key([reference.key])[0].holding() as run:
            assign(run.bundle, **facts)
        return builder

    def index(self, reference: str | Path, *, force: bool = False) -> Bundle:
        """As `bundlehub.index`, and then `run`."""
        from ..operations.waiting import index

        return index(reference, force=force, timeout=10)

    def publish(self, routing_key: str, body: Mapping[str, Any] | str | bytes, **options: Any) -> None:
        """As `bundlehub.publish`, and then `run`."""
        publish(routing_key, body, **options)
        self.run()

    def run(self) -> None:
        """Do all that is queued, and all that follows from it. The first error is raised, with no retry."""
        for _ in range(MOST_STEPS):
            if not (self._deliver_an_event() or self._work_on_a_delivery() or self._work_on_a_message()):
                return
        raise LimitExceeded(
            f"the work has not ended after {MOST_STEPS:,} steps; does something send to itself?"
        )

    def _deliver_an_event(self) -> bool:
        while batch := EventBatch.oldest(_RECORDER):
            self.events += read_events(batch.events)
            batch.advance(batch.size)
        for actor in subscribers():
            if actor.actor_name in REPLAYING:
                Subscription.enrol(actor.actor_name)
            if batch := next_batch(actor.actor_name):
                if batch.size:
                    batch.advance(batch.done + 1)
                    actor.fn(read_events(batch.events)[batch.done])
                return True
        return False

    def _work_on_a_delivery(self) -> bool:
        if not self._exchange.waiting:
            return False
        queue, delivery = self._exchange.waiting.popleft()
        actor: Any = self._broker.get_actor(topology_of(app.settings).queues[queue].actor)
        actor.work_on(delivery)
        return True

    def _work_on_a_message(self) -> bool:
        for run in Run.with_bundles(Run.stage.is_null(False)):
            if not Path(run.bundle.url).is_absolute():
                identity.remove(run.bundle)
                raise _no_network(run.bundle.name)
        try:
            worked = self._broker.work_on_one()
        finally:
            failures = list(Failure.oldest_first())
            for failure in failures:
                failure.drop()
        # No message has failed, but a rule has, which must not end the stage that runs it.
        for failure in failures:
            raise IndexingFailed(failure.reason)
        return worked


@contextmanager
def sandbox(folder: str | os.PathLike[str], **settings: Any) -> Iterator[Sandbox]:
    """An empty installation in this folder. It has your settings, but for the servers and these changes."""
    app.import_modules()  # One of them may call configure() or set the broker, which must come first.
    folder = Path(folder).absolute()
    own = _settings(folder, settings)
    from ..operations import waiting

    broker, exchange = InlineBroker(app.broker), InlineExchange(folder, own.exchange)
    with ExitStack() as stack:
        stack.enter_context(app.installed(own, broker))
        stack.enter_context(broker.hosting())
        stack.callback(_withdraw_local_declarations, {*app.actors, *RULES})
        topology_of(own).exchange = exchange
        DECLARED[_RECORDER] = frozenset(NAMES)
        stack.callback(DECLARED.pop, _RECORDER)
        app.prepare()
        opened = Sandbox(broker, exchange)
        waiting.inline_workers.append(opened.run)
        stack.callback(waiting.inline_workers.pop)
        add_update_remove.checks_before_adding.append(_refuse_unknown_remotes)
        stack.callback(add_update_remove.checks_before_adding.pop)
        yield opened


def _refuse_unknown_remotes(references: Sequence[Reference]) -> None:
    for reference in lookups.unknown(list(references)):
        if reference.host:
            raise _no_network(reference.name)


def _no_network(name: str) -> BadReference:
    return BadReference(f"the sandbox has no network; make up {name} with its repository()")


def _settings(folder: Path, changes: Mapping[str, Any]) -> Settings:
    usual = app.settings
    if usual.file and str(usual.file.parent) not in sys.path:
        sys.path.append(str(usual.file.parent))  # Handlers and modules may lie beside the settings file.
    kinds = {field.name: field.type for field in structs.fields(usual) if field.name not in _OWN_SETTINGS}
    for key in changes.keys() - kinds:
        raise SettingsError(f"a sandbox has no setting {key!r}; {key_hint(key, kinds)}")
    values = {key: msgspec.convert(value, kinds[key]) for key, value in changes.items()}
    values.setdefault("search_model", "none")  # The usual one may have to be downloaded.
    off = {"file": None, "database_url": None, "broker_url": None, "events": False, "prometheus": False}
    return structs.replace(usual, home=folder, **off, **values)


def _first_files(reference: Reference) -> dict[str, str]:
    package = "/".join(reference.name.split("/")[-2:]).replace("Bundle", "-bundle").lower()
    manifest = {"name": package, "type": "symfony-bundle", "require": {"symfony/framework-bundle": "^7.0"}}
    return {"composer.json": json.dumps(manifest), "README.md": f"# {reference.name}\n"}


def _withdraw_local_declarations(earlier: set[str]) -> None:
    """What a test declared in its own body ends with it. A module's declarations stay, like its import."""
    for name, each in list(RULES.items()):
        if name not in earlier and "<locals>" in each.judge.__qualname__:
            del RULES[name]
    for key, actor in list(app.actors.items()):
        if key not in earlier and "<locals>" in actor.function.__qualname__:
            del app.actors[key]
            DECLARED.pop(actor.actor_name, None)
            withdraw_stage(key)
