"""The stages that this process knows, and their order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from ...errors import SettingsError
from ...models.bundles.runs import Run
from ...runtime.actor import HubActor
from ...runtime.app import app


@dataclass(frozen=True, eq=False)
class Stage:
    """What a stage does, and where it stands in the standard pipeline."""

    name: str
    work: Callable[[Any], None]  # It is given a Job.
    built_in: bool = True  # A run cannot go on without a built-in stage, but can without a user's.
    always: bool = False  # It runs even if no branch or tag has moved since it last succeeded.
    asks_remote: bool = False  # It stores what git or the host says now, and not what follows from the refs.
    version: int = 1
    after: str | None = None
    before: str | None = None

    def actor(self, urgent: bool) -> HubActor:
        """Each stage has two actors, because Dramatiq gives a priority to an actor and not to a message."""
        return app.actors[self.name if urgent else f"{self.name}.bulk"]

    def mark(self, fingerprint: str | None) -> str | None:
        """What a run remembers of a success with these refs. The stage is due whenever this changes."""
        refs = None if self.before == "clone" else fingerprint
        return refs if self.version == 1 else f"{refs} v{self.version}"

    def is_due(self, run: Run) -> bool:
        """Whether it has yet to succeed, in this version, with the refs that were last fetched."""
        if self.name == "clone":
            return run.fingerprint is None or self.name not in run.marks
        return not run.has_mark(self.name, self.mark(run.fingerprint))


_stages: dict[str, Stage] = {}


def add_stage(stage: Stage) -> None:
    _stages[stage.name] = stage
    stages.cache_clear()


def withdraw_stage(name: str) -> None:
    """Forget a stage that one test has declared."""
    _stages.pop(name, None)
    stages.cache_clear()


def stage_named(name: str) -> Stage:
    return _stages[name]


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

    return [each for anchor in _stages.values() if anchor.built_in for each in around(anchor)]


def position_of(stage: Stage) -> int:
    if stage not in stages():
        _check_order()  # A direct call has had no worker to check the order for it.
    return stages().index(stage)


def has_work_left(run: Run) -> bool:
    """Whether a bundle needs a pipeline in a night whose batch describes and scores it anyway."""
    done_by_the_batch = {"metadata", "score"}.intersection(run.marks)
    return any(each.is_due(run) for each in stages() if each.name not in done_by_the_batch)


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
