"""Reads what stands around a list of updates: the fields that they share, and the mark of a snapshot."""

from typing import Any

from ...errors import BadInput, LimitExceeded
from ...models.stock.updates import Count, Snapshot, Update
from .row_format import Row, RowFormat, Shape
from .values import is_empty, quote, read_key, read_time

MOST_PARTS = 100_000
MOST_COPIED_FIELDS = 5_000_000
_ENVELOPE = ("snapshot", "part", "parts", "force", "counted")


def unwrap(form: RowFormat, body: Any) -> tuple[dict[str, Any], list[Any]]:
    """Split a body into its envelope and its rows. Fields beside `items` are copied into each row."""
    if isinstance(body, list):
        return {}, body
    if not isinstance(body, dict):
        raise BadInput('the body must be a JSON object, such as {"sku": "A-1", ...}, or a list of them')
    body, shape = form.flat(body)
    items = body[shape.items[0]] if shape.items else None
    if isinstance(items, dict) and "items" in form.fields:
        _refuse_namesakes(form, body, shape.items[0])
        items = [items]
    is_update = "sku" in shape.ours and (
        form.kind == "catalog" or (not items and not shape.ours.keys().isdisjoint(form.type.amounts))
    )
    if is_update or not isinstance(items, list):
        marks = [name for name, simple, _ in shape.others if simple == "snapshot" and form.kind != "catalog"]
        if any(body[name] for name in marks):
            raise BadInput('a snapshot lists its counts under "items"')
        return {}, [{name: body[name] for name in body if name not in marks} if marks else body]
    beside = _beside_items(form, body, shape.items[0])
    said = {name.lower(): value for name, value in beside.items()}
    envelope = {
        name: said[name] for name in _ENVELOPE if name in said and ("snapshot" in said or name == "counted")
    }
    if envelope.get("counted") not in ("opening", "closing"):
        envelope.pop("counted", None)
    common, shape = form.flat({name: beside[name] for name in beside if name.lower() not in envelope})
    if len(common) * len(items) > MOST_COPIED_FIELDS:
        raise LimitExceeded(
            f'the {len(common):,} fields beside "items" apply to each of {len(items):,} items, which makes'
            f" more than {MOST_COPIED_FIELDS:,}; send fewer of either"
        )
    envelope |= {"at": form.ours(common, shape).get("at"), "common": common}
    return envelope, [_filled(form, item, common, shape) if type(item) is dict else item for item in items]


def _refuse_namesakes(form: RowFormat, body: Row, items: str) -> None:
    """What is declared about an event's `type` must not be applied to a `type` within its data."""
    for name in form.mapping.ignore + tuple(form.mapping.only):
        if name in body and body[items].get(name) not in (None, "", body[name]):
            raise BadInput(
                f"{name!r} stands both within {items!r} and beside it; instead of `items`, give each field's"
                f" whole path, as in `fields: {{sku: {items}.sku}}`"
            )


def _beside_items(form: RowFormat, body: Row, items: str) -> Row:
    """Beside `data.counts`, `data.shop` is `shop` unless the mapping has its path."""
    beside = {name: value for name, value in body.items() if name != items}
    if prefix := items[: items.rfind(".") + 1]:
        for name in [name for name in beside if name.startswith(prefix) and not form.mentions(name)]:
            beside[name.removeprefix(prefix)] = beside.pop(name)
    return beside


def _filled(form: RowFormat, item: dict[str, Any], common: dict[str, Any], shape: Shape) -> dict[str, Any]:
    """Add the common fields to an item. Its own values win, even under a synonym such as `qty`."""
    if not form.type.keeps_others and (empty := [n for n in common if n in item and is_empty(item[n])]):
        # An empty warehouse or unit says nothing, but an empty price does.
        own = {name for our in (*form.type.amounts, *form.type.nullable) for name in shape.ours.get(our, ())}
        item = item | {name: common[name] for name in empty if name not in own}
    if shape.ours and (both := shape.ours.keys() & form.shape(tuple(item)).ours.keys()):
        beaten = {names[0] for our in both if len(names := shape.ours[our]) == 1 and our not in form.fields}
        common = {name: value for name, value in common.items() if name not in beaten}
    return common | item


def join_bodies(form: RowFormat, bodies: list[Any]) -> Any:
    """Join all the bodies that an adapter yielded into one."""
    if len(bodies) == 1:
        return bodies[0]
    unwrapped = [unwrap(form, body) for body in bodies]
    if any(envelope.get("snapshot") or "counted" in envelope for envelope, _ in unwrapped):
        raise BadInput('a body with "snapshot" or "counted" must be the only one that the adapter yields')
    return [item for _, items in unwrapped for item in items]


def read_snapshot(
    form: RowFormat, envelope: dict[str, Any], updates: list[Update], times: set[int | None]
) -> Snapshot | None:
    name = envelope.get("snapshot")
    if name is None or name is False:
        return None
    if str(name).lower() in ("", "0", "false", "no", "n"):
        raise BadInput(f'"snapshot" must be true, false or a name, not {quote(name)}')
    if form.kind != "inventory" or any(type(update) is not Count for update in updates):
        raise BadInput("a snapshot holds only counts")
    if envelope.get("at") is not None:
        times.add(read_time(envelope["at"], form.zone, form.counted))
    if len(times) > 1:
        raise BadInput('a snapshot has one time, but its counts have several; put one "at" beside "items"')
    part, parts = envelope.get("part", 1), envelope.get("parts", 1)
    if not (type(part) is type(parts) is int and 1 <= part <= parts <= MOST_PARTS) or (
        ("part" in envelope) != ("parts" in envelope)
    ):
        raise BadInput(f'"part" and "parts" go together, as whole numbers from 1 to {MOST_PARTS:,}')
    at = times.pop() if times else None
    if parts > 1 and name is True and at is None:
        raise BadInput('the parts of a snapshot need one "at", or one name as "snapshot", to belong together')
    name = "" if name is True else read_key(name, "snapshot")
    return Snapshot(at, name, part, parts, envelope.get("force") is True)
