"""Turns what is about to be written to bundles into events, in the writer's transaction."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..queues.events import Happening, record

_NAMES = ("bundle.added", "bundle.changed", "bundle.scored", "bundle.status_changed")
_SUMMARY = ("name", "package", "status", "stars", "score", "latest", "description", "symfony", "public")


def announce_changes(bundles: Sequence[Any]) -> None:
    """Record the events for these bundles. Call it with their rows locked, before the changes are saved."""
    changed = [bundle for bundle in bundles if not set(_SUMMARY).isdisjoint(bundle.dirty_field_names)]
    if changed:
        record(_NAMES, lambda: _changes(changed))


def announce_status(bundle: Any, status: str) -> None:
    """Record a status change that is written by a query, which bypasses `announce_changes`."""
    if status != bundle.status:
        data = _about(bundle) | {"before": bundle.status, "after": status}
        record(["bundle.status_changed"], lambda: [("bundle.status_changed", data)])


def announce_releases(bundle: Any, new_tags: Callable[[], Iterable[str]]) -> None:
    """Record an event for each new tag, except when the bundle is first indexed."""
    if bundle.score is not None:
        events = ("bundle.released",)
        record(events, lambda: [(*events, _about(bundle) | {"tag": tag}) for tag in new_tags()])


def summaries_after(model: Any, id: int, limit: int) -> list[Any]:
    """The bundles that follow this id, with the columns that events have."""
    query = model.select(model.id, model.is_application, *(getattr(model, name) for name in _SUMMARY))
    return list(query.where(model.id > id).order_by(model.id).limit(limit))


def as_if_new(bundle: Any) -> Iterator[Happening]:
    """The events that lead from nothing to this bundle."""
    for name, before, after in _differences(dict.fromkeys(_SUMMARY), _summary(bundle)):
        yield name, _about(bundle) | {"before": before, "after": after}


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
    """The summary as the database would return it, since storing a text may drop a character."""
    values = {name: getattr(type(bundle), name).db_value(getattr(bundle, name)) for name in _SUMMARY}
    return values | {"symfony": bundle.symfony.split()}


def _about(bundle: Any) -> dict[str, Any]:
    return {"name": bundle.name, "public": bundle.is_open_to_visitors}
