"""The stages that this process knows, their order, and the pipeline made of them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import dramatiq

from ...errors import SettingsError
from ...models.bundles.runs import Run, Superseded, Ticket
from ...runtime.app import app
from .lanes import BULK, URGENT
from .stage_actor import CustomStageActor, StageActor


@dataclass(frozen=True)
class Stage:
    """Two actors, because Dramatiq gives a priority to an actor and not to a message."""

    name: str
    urgent: StageActor
    bulk: StageActor
    after: str | None = None
    before: str | None = None

    def actor(self, urgent: bool) -> StageActor:
        return self.urgent if urgent else self.bulk


_stages: dict[str, Stage] = {}


def built_in(*, always: bool = False) -> Callable[[Callable[..., None]], StageActor]:
    """Declare the next of the five stages."""
    return lambda fn: _add(fn, StageActor, {}, always=always)


def stage(
    *, after: str | StageActor | None = None, before: str | StageActor | None = None, **options: Any
) -> Callable[[Callable[..., Any]], dramatiq.Actor[..., Any]]:
    """Make a function of one bundle into a stage of the pipeline. The other options are Dramatiq's.

    The stage stands right after `after`, or else right before `before`. What it returns is kept in the
    bundle's `extras`, under the function's name. It runs at least once for each change of the repository.
    """
    after, before = (each.stage if isinstance(each, StageActor) else each for each in (after, before))

    def register(fn: Callable[..., Any]) -> StageActor:
        if not (after or before):
            raise SettingsError(f"stage {fn.__name__}: say where it goes, with after= or before=")
        # Before the clone, nobody knows yet whether the repository has changed.
        return _add(fn, CustomStageActor, options, always=before == "clone", after=after, before=before)

    return register


@cache
def stages() -> list[Stage]:
    """Every stage, in the order in which they run."""

    def around(anchor: Stage) -> Iterator[Stage]:
        for each in _stages.values():
            if each.before == anchor.name and not each.after:
                yield from around(each)
        yield anchor
        for each in _stages.values():
            if each.after == anchor.name:
                yield from around(each)

    return [each for anchor in _stages.values() if not anchor.urgent.optional for each in around(anchor)]


def withdraw_stage(name: str) -> None:
    """For a stage that one test has declared."""
    _stages.pop(name, None)
    stages.cache_clear()


def has_work_left(run: Run, fingerprint: str) -> bool:
    """Whether any stage has yet to succeed with these refs."""
    return any(
        each.name not in run.stage_fingerprints if each.urgent.always else run.needs(each.name, fingerprint)
        for each in stages()
    )


def compose(ticket: Ticket, *, urgent: bool, start: str | None = None) -> dramatiq.pipeline:
    """The run's pipeline, from the stage `start` on if this process knows that stage."""
    first = next((place for place, each in enumerate(stages()) if each.name == start), 0)
    messages = [each.actor(urgent).message(*ticket) for each in stages()[first:]]
    for message, each in zip(messages, stages()[first:], strict=True):
        message.options["stage"] = each.name  # Given to `message`, a tracer may put it elsewhere.
    return dramatiq.pipeline(messages, broker=app.broker)


def resume(run: Run) -> None:
    """Send a run's pipeline again, from the stage that is due."""
    pipeline = compose(run.ticket, urgent=run.urgent, start=run.stage)
    first = pipeline.messages[0]
    with suppress(Superseded):
        with run.holding() as held:  # The stage that was due may no longer exist.
            held.move_to(first.options["stage"], first.queue_name)
        pipeline.run()


def _add(
    fn: Callable[..., Any], kind: type[StageActor], options: dict[str, Any], *, always: bool, **place: Any
) -> StageActor:
    name = fn.__name__
    if name in app.actors:
        raise SettingsError(f"stage {name}: that name is taken; rename the function")
    options = {"pipe_ignore": True, **options}
    urgent: StageActor = app.actor(URGENT, name, kind, **options)(fn)
    options |= {"actor_name": f"{urgent.actor_name}.bulk", "priority": urgent.priority + BULK.priority}
    if "queue_name" in options:
        options["queue_name"] += ".bulk"
    bulk = app.actor(BULK, f"{name}.bulk", kind, **options)(fn)
    for actor in (urgent, bulk):
        actor.stage, actor.always = name, always
    _stages[name] = Stage(name, urgent, bulk, **place)
    stages.cache_clear()
    return urgent


@app.check
def _check_order() -> None:
    order = [each.name for each in stages()]
    for each in _stages.values():
        for word, other in (("after", each.after), ("before", each.before)):
            if other and other not in _stages:
                known = ", ".join(order)
                raise SettingsError(f"stage {each.name}: {word}={other!r} names no stage; there are {known}")
    if stuck := [name for name in _stages if name not in order]:
        raise SettingsError(
            f"the stages {', '.join(stuck)} wait for each other; anchor one to a built-in stage"
        )
    for each in _stages.values():
        if each.before and order.index(each.name) > order.index(each.before):
            raise SettingsError(f"stage {each.name} cannot be after {each.after} and before {each.before}")
