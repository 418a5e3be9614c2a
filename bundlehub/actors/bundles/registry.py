"""The stages that this process knows, their order, and the pipeline made of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import dramatiq

from ...errors import SettingsError
from ...models.bundles.runs import Run, Ticket
from ..middleware.boot import boot_checks
from ..wiring import broker, declare
from .lanes import BULK_PRIORITY, URGENT, URGENT_PRIORITY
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

    def register(fn: Callable[..., None]) -> StageActor:
        return _add(fn, StageActor, {}, always=always).urgent

    return register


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
        return _add(fn, CustomStageActor, options, after=after, before=before).urgent

    return register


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


def owes_a_stage(run: Run, fingerprint: str, order: list[Stage]) -> bool:
    """Whether any stage has yet to succeed with these refs."""
    return any(
        each.name not in run.marks if each.urgent.always else run.needs(each.name, fingerprint)
        for each in order
    )


def compose(ticket: Ticket, *, urgent: bool, start: str | None = None) -> dramatiq.pipeline:
    """The run's pipeline, from the stage `start` on if this process knows that stage."""
    order = stages()
    first = next((place for place, each in enumerate(order) if each.name == start), 0)
    messages = (
        each.actor(urgent).message_with_options(args=ticket, stage=each.name) for each in order[first:]
    )
    return dramatiq.pipeline(messages, broker=broker)


def _add(
    fn: Callable[..., Any],
    kind: type[StageActor],
    options: dict[str, Any],
    *,
    always: bool = False,
    **place: Any,
) -> Stage:
    name = fn.__name__
    if name in _stages or f"bundlehub.{name}" in broker.actors:
        raise SettingsError(f"stage {name}: that name is taken; rename the function")
    options = {"queue_name": URGENT, "priority": URGENT_PRIORITY, "pipe_ignore": True, **options}
    urgent = declare(fn, name, kind, **options)
    twin = {"actor_name": f"{urgent.actor_name}.bulk", "queue_name": f"{urgent.queue_name}.bulk"}
    bulk = declare(fn, name, kind, **options | twin | {"priority": urgent.priority + BULK_PRIORITY})
    for actor in (urgent, bulk):
        # Before the clone, nobody knows yet whether the repository has changed.
        actor.stage, actor.always = name, always or (place.get("before") == "clone")
    _stages[name] = Stage(name, urgent, bulk, **place)
    return _stages[name]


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


boot_checks.append(_check_order)
