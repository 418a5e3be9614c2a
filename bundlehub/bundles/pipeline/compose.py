"""The standard pipeline: every stage's actor in order, with a run's ticket as the argument."""

from contextlib import suppress

import dramatiq

from ...models.bundles.runs import Run, Superseded, Ticket
from ...runtime.app import app
from .stages import stages


def compose(ticket: Ticket, *, urgent: bool, start: str | None = None) -> dramatiq.pipeline:
    """The run's pipeline, from the stage `start` on if this process knows that stage."""
    first = next((place for place, each in enumerate(stages()) if each.name == start), 0)
    messages = []
    for stage in stages()[first:]:
        messages.append(message := stage.actor(urgent).message(*ticket))
        # These are set afterwards, because a tracer may move the options that are given to `message`.
        message.options.update(stage=stage.name, pipe_ignore=True)
    return dramatiq.pipeline(messages, broker=app.broker)


def resume(run: Run) -> None:
    """Send a run's pipeline again, from the stage that is due."""
    pipeline = compose(run.ticket, urgent=run.urgent, start=run.stage)
    first = pipeline.messages[0]
    with suppress(Superseded):
        with run.holding() as held:  # The stage that was due may no longer exist.
            held.move_to(first.options["stage"], first.queue_name)
        pipeline.run()
