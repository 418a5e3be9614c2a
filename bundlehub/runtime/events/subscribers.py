"""The `@on` decorator, and the actor that it makes of a function."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dramatiq

from ...errors import DatabaseUnavailable, SettingsError
from ...models.queues.events import DECLARED, REPLAYING, Subscription, encode
from ..actor import HubActor, Lane
from ..app import app
from ..ordered.actor import pending_call
from .dispatcher import Dispatcher
from .event import Event, check_replayable, names_matching, read_events
from .outboxes import SubscriberOutbox

EVENTS = Lane("events", 0)


class Subscriber(HubActor):
    """An actor whose events come from the database. Its Dramatiq queue serves only calls of `send`."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if call := pending_call.get():  # The engine is passing this event through middleware.
            pending_call.set(None)
            return call()
        return super().__call__(*args, **kwargs)

    def message_with_options(
        self, *, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None, **options: Any
    ) -> dramatiq.Message[Any]:
        """The event goes as JSON text, since Dramatiq's encoder can write neither a Decimal nor a time."""
        if len(args) != 1 or kwargs:
            raise TypeError(f"{self.actor_name} takes one argument: the event")
        return super().message_with_options(args=(encode(args[0]).decode(),), **options)

    def perform(self, message: dramatiq.Message[Any]) -> Any:
        return self.fn(*read_events(f"[{message.args[0]}]"))


def on(
    event: str, *more: str, replay: bool = False, **options: Any
) -> Callable[[Callable[[Event], Any]], dramatiq.Actor[..., Any]]:
    """Make a function of one `Event` into an actor that gets each event with one of these names.

    It gets them after their commit, at least once, one at a time and in order. `stock.*` names several.
    With `replay`, a new subscription starts with an event for every row that exists. The other options are
    Dramatiq's.
    """
    names = names_matching((event, *more))

    def subscribe(fn: Callable[[Event], Any]) -> dramatiq.Actor[..., Any]:
        name = options.get("actor_name", fn.__name__)
        if name in app.broker.actors:
            raise SettingsError(
                f"subscriber {name}: another actor has that name; rename one, or give actor_name"
            )
        if replay:
            check_replayable(name, names)
        given = {"actor_name": name, "max_retries": 5} | options
        actor: Any = app.actor(EVENTS, f"subscriber {name}", Subscriber, **given)(fn)
        DECLARED[name] = names
        (REPLAYING.add if replay else REPLAYING.discard)(name)
        return actor

    return subscribe


def subscribers() -> list[Subscriber]:
    return [actor for actor in app.actors.values() if isinstance(actor, Subscriber)]


def is_served_by(worker: dramatiq.Worker, queue: str) -> bool:
    return not worker.consumer_whitelist or queue in worker.consumer_whitelist


def _enrol() -> None:
    """Store the subscriptions before the worker reports that it is ready, so that no event is missed."""
    with suppress(DatabaseUnavailable):  # The dispatcher does it as soon as it can.
        for name in DECLARED:
            Subscription.enrol(name)


def _dispatcher(worker: dramatiq.Worker) -> Dispatcher:
    return Dispatcher(
        SubscriberOutbox(each) for each in subscribers() if is_served_by(worker, each.queue_name)
    )


app.boot_checks.append(_enrol)
app.companions.append(_dispatcher)
