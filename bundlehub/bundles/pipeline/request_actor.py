"""A request for one bundle: what its message carries, when it is finished, and with what result."""

import time
from typing import Any

import dramatiq

from ...errors import IndexingFailed, NotABundle, RepositoryNotFound
from ...models.bundles import lookups
from ...models.bundles.bundle import GONE, REMOVED
from ...models.bundles.monorepos import entries_of, meant_by
from ...models.bundles.references import Reference, parse_reference
from ...models.bundles.runs import Run
from ...runtime.actor import TAKE_THE_RESULT, HubActor
from ..read import read_bundle
from ..records import Bundle
from .by_reference import for_the_queue

SHORTEST_PAUSE, LONGEST_PAUSE = 0.2, 60

# The options with which Dramatiq's middleware acts on a message's end.
_AWAIT_THE_END = (*TAKE_THE_RESULT, "on_failure", "group_completion_uuid")


def finished_bundle(reference: Reference) -> Bundle | None:
    """None while its run is under way. A run that failed raises its reason."""
    runs = lookups.runs_by_key([reference.key])
    if not runs or runs[0].bundle.status == REMOVED:
        raise IndexingFailed(f"{reference.name} was removed while it was being indexed")
    if runs[0].stage is not None:
        return None
    repository = runs[0].bundle
    _raise_if_failed(runs[0])
    if (bundle := meant_by(reference, repository)) is None:
        raise NotABundle(f"{repository} has no bundle in the folder {reference.folder}")
    entries = [bundle] if bundle.folder else entries_of(repository)
    runs = Run.with_bundles(Run.among([entry.id for entry in entries])) if entries else []
    if any(run.stage is not None for run in runs):
        return None
    for run in runs:
        _raise_if_failed(run)
    return read_bundle(runs[0].bundle if bundle.folder else repository)


def _raise_if_failed(run: Run) -> None:
    if run.bundle.status == GONE:
        raise RepositoryNotFound(f"{run.bundle}: {run.problem or 'it was deleted, or may no longer be read'}")
    # A user's stage or rule that fails leaves a problem too, but the run succeeds.
    if run.problem and (run.succeeded_at is None or run.succeeded_at < run.requested_at):
        raise IndexingFailed(f"{run.bundle}: {run.problem}")


class RequestActor(HubActor):
    """The actor behind `update_bundle`. If anything waits for its message, the result is the finished bundle.

    No thread waits meanwhile. The actor polls: it queues its message again, with growing pauses.
    """

    def message_with_options(
        self, *, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None, **options: Any
    ) -> dramatiq.Message[Any]:
        kwargs = dict(kwargs or {})
        if "reference" in kwargs:
            args = (kwargs.pop("reference"), *args)
        if args:
            args = (for_the_queue(str(args[0]), self.settings), *args[1:])
        return super().message_with_options(args=args, kwargs=kwargs, **options)

    def perform(self, message: dramatiq.Message[Any]) -> dict[str, Any] | None:
        options, wants_result = message.options, self.wants_result(message)
        since = options.get("waiting_since")
        if since is None:
            super().perform(message)
        elif bundle := finished_bundle(parse_reference(message.args[0], self.settings)):
            return bundle.as_json() if wants_result else None
        if any(map(options.get, _AWAIT_THE_END)):
            self._poll_again(message, since or time.time())
        return None

    def set_aside(self, message: dramatiq.Message[Any], reason: str, error: BaseException | None) -> None:
        message.options.pop("waiting_since", None)  # So that `failures retry` asks for the bundle again.
        super().set_aside(message, reason, error)

    def _poll_again(self, message: dramatiq.Message[Any], since: float) -> None:
        pause = min(max((time.time() - since) / 4, SHORTEST_PAUSE), LONGEST_PAUSE)
        self.broker.enqueue(message.copy(options={"waiting_since": since}), delay=int(pause * 1000))
        # The copy carries these options now, so middleware must not act on this delivery's end.
        message.options.update(dict.fromkeys(_AWAIT_THE_END))
