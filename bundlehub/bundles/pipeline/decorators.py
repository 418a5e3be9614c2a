"""`@stage`, `@built_in` and `@optional`, which make a function into a stage and its actors."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Protocol, TypeVar, overload

import dramatiq

from ...errors import SettingsError
from ...runtime.app import app
from ...runtime.coroutines import synchronous
from ..view import BundleView
from .job import Job
from .run_queues import BULK, URGENT
from .stage_actor import StageActor
from .stages import Stage, add_stage
from .user_stage import run_user_stage

R = TypeVar("R")


class StageDecorator(Protocol):
    @overload
    def __call__(self, function: Callable[[BundleView], Awaitable[R]], /) -> StageActor[R]: ...
    @overload
    def __call__(self, function: Callable[[BundleView], R], /) -> StageActor[R]: ...


def built_in(
    *, always: bool = False, asks_remote: bool = False
) -> Callable[[Callable[[Job], None]], StageActor[None]]:
    """Declare the next of the five stages."""
    return lambda work: _declare(Stage(work.__name__, work, always=always, asks_remote=asks_remote), work, {})


def optional(*, after: str, version: int) -> Callable[[Callable[[Job], None]], StageActor[None]]:
    """Declare a stage of an extra. As with a user's stage, a run can go on without it.

    It keeps nothing in `extras`, and it runs in every pipeline, to decide for itself whether there is work.
    """
    return lambda work: _declare(
        Stage(work.__name__, work, built_in=False, always=True, version=version, after=after), work, {}
    )


def stage(
    *,
    after: str | StageActor[Any] | None = None,
    before: str | StageActor[Any] | None = None,
    version: int = 1,
    **options: Any,
) -> StageDecorator:
    """Make a function of one bundle, or a Dramatiq actor, into a stage of the pipeline.

    The stage stands right after `after`, or else right before `before`. What it returns is kept in the
    bundle's `extras`, under the function's name. It runs at least once for each change of the repository,
    and once more for every bundle when `version` changes. The other options are Dramatiq's.
    """
    after, before = (each.stage.name if isinstance(each, StageActor) else each for each in (after, before))

    def register(given: Callable[..., Any]) -> StageActor[Any]:
        name, function, its_options = _taken_apart(given)
        if not (after or before):
            raise SettingsError(f"stage {name}: say where it goes, with after= or before=")
        work = partial(run_user_stage, synchronous(function))
        always = before == "clone"  # Before the clone, nobody knows whether the repository has changed.
        declared = Stage(
            name, work, built_in=False, always=always, version=version, after=after, before=before
        )
        return _declare(declared, function, its_options | options)

    return register


def _taken_apart(given: Callable[..., Any]) -> tuple[str, Callable[..., Any], dict[str, Any]]:
    """The name, the function and the options of an actor or of a plain function."""
    if not isinstance(given, dramatiq.Actor):
        return given.__name__, given, {}
    options = {**given.options, "priority": given.priority}
    if given.queue_name != "default":
        options["queue_name"] = given.queue_name
    # Dramatiq has wrapped a coroutine function in one that needs its AsyncIO middleware.
    wrapped = getattr(given.fn, "__wrapped__", None)
    return given.actor_name, wrapped if inspect.iscoroutinefunction(wrapped) else given.fn, options


def _declare(stage: Stage, function: Callable[..., Any], options: dict[str, Any]) -> StageActor[Any]:
    if stage.name in app.actors:
        raise SettingsError(f"stage {stage.name}: that name is taken; rename the function")
    urgent: Any = app.actor(URGENT, stage.name, StageActor, **options)(function)
    options = options | {
        "actor_name": f"{urgent.actor_name}.bulk",
        "priority": urgent.priority + BULK.priority,
    }
    if "queue_name" in options:
        options["queue_name"] += ".bulk"
    bulk: Any = app.actor(BULK, f"{stage.name}.bulk", StageActor, **options)(function)
    urgent.stage = bulk.stage = stage
    add_stage(stage)
    return urgent
