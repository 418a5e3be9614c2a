"""Turns what is about to be written to bundles into events, in the writer's transaction."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..queues.events import Happening, record

_NAMES = ("bundle.added", "bundle.changed", "bundle.scored", "bundle.status_changed")
_SUMMARY = ("name", "package", "status", "stars", "score", "latest", "description", "symfony", "public")


def announce_changes(bundles: Sequence[Any]) -> None:
    """Call it while the bundles' rows are locked, and before their changed fields are saved."""
    changed = [bundle for bundle in bundles if not set(_SUMMARY).isdisjoint(bundle.dirty_field_names)]
    if changed:
        record(_NAMES, lambda: _changes(changed))


def announce_status(bundle: Any, status: str) -> None:
    """For a status that is written by a query, and so is not saved through the bundle."""
    if status != bundle.status:
        data = _about(bundle) | {"before": bundle.status, "after": status}
        record(["bundle.status_changed"], lambda: [("bundle.status_changed", data)])


def announce_releases(bundle: Any, new_tags: Callable[[], Iterable[str]]) -> None:
    """The tags that a bundle has when we first meet it are no news."""
    if bundle.score is not None:
        events = ("bundle.released",)
        record(events, lambda: [(*events, _about(bundle) | {"tag": tag}) for tag in new_tags()])


def _changes(bundles: Sequence[Any]) -> Iterator[Happening]:
    model = type(bundles[0])
    query = model.select(model.id, *(getattr(model, name) for name in _SUMMARY))
    stored = {row.id: row for row in query.where(model.id.in_([bundle.id for bundle in bundles]))}
    for bundle in bundles:
        for name, before, after in _differences(_summary(stored[bundle.id]), _summary(bundle)):
            yield name, _about(bundle) | {"before": before, "after": after}


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    if after["score"] is not None and before["score"] is None:
        yield "bundle.added", None, after
    elif before["score"] is not None and before != after:
        yield "bundle.changed", before, after
    if before["status"] != after["status"]:
        yield "bundle.status_changed", before["status"], after["status"]
    if after["score"] not in (None, before["score"]):
        yield "bundle.scored", before["score"], after["score"]


def _summary(bundle: Any) -> dict[str, Any]:
    """With each value as the database would give it back, since a text may lose a character there."""
    values = {name: getattr(type(bundle), name).db_value(getattr(bundle, name)) for name in _SUMMARY}
    return values | {"symfony": bundle.symfony.split()}


def _about(bundle: Any) -> dict[str, Any]:
    return {"name": bundle.name, "public": bundle.public}
