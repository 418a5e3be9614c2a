"""Prices and catalog entries: the newest wins, in whatever order they arrive."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import peewee

from ..database import Model
from ..fields import Text
from ..sql import Key, lookup, place_json, run, upsert
from .changes import Change
from .decimals import encode
from .newest_value import Value, newest
from .place import PlaceContext
from .updates import PriceUpdate, ProductUpdate

MOST_FIELDS = 500

#: The key is a SKU together with a price's currency or the name of a product's field.
Values = dict[tuple[str, str], Value]


class Price(Model):
    place = Key()
    sku = Key()
    currency = Key()
    price = Text()
    stamp = peewee.BigIntegerField()
    corrected = Text(default="")
    inherited = peewee.SmallIntegerField(default=0)

    class Meta:
        primary_key = peewee.CompositeKey("sku", "place", "currency")

    @classmethod
    def read(cls, place: str, skus: Collection[str]) -> Values:
        columns = "t.sku, t.currency, t.stamp, t.price, t.corrected, t.inherited"
        stored = run(
            lookup("bundlehub_price", columns, "t.sku = given.sku", "sku"), [(s,) for s in skus], place
        )
        return {(sku, currency): Value(*value) for sku, currency, *value in stored}

    @classmethod
    def write(cls, context: PlaceContext, old: Values, new: Values) -> None:
        values = [(*key, v.text, v.stamp, v.corrected, int(v.inherited)) for key, v in new.items()]
        columns = ["price", "stamp#", "corrected", "inherited#"]
        run(upsert("bundlehub_price", ["sku", "currency"], columns), context.place, values)
        cls.report(context, old, new)

    @staticmethod
    def report(context: PlaceContext, old: Values, new: Mapping[tuple[str, str], Value | None]) -> None:
        if context.watch:
            place = place_json(context.place)
            changes = [
                Change("pricing", {"sku": sku, **place, "currency": currency}, before, after)
                for (sku, currency), before, after in _differences(old, new)
                if before is None or after is None or Decimal(before) != Decimal(after)
            ]
            if changes:
                context.watch(changes)


class Product(Model):
    """A catalog entry.

    `fields` is JSON that holds a `Value` for each field. Each has its own stamp, so a late update sets only
    the fields that have no newer value.
    """

    place = Key()
    sku = Key()
    fields = Text()

    class Meta:
        primary_key = peewee.CompositeKey("sku", "place")

    @classmethod
    def read(cls, place: str, skus: Collection[str]) -> Values:
        query = lookup("bundlehub_product", "t.sku, t.fields", "t.sku = given.sku", "sku")
        return {
            (sku, name): Value(*value)
            for sku, fields in run(query, [(sku,) for sku in skus], place)
            for name, value in json.loads(fields).items()
        }

    @classmethod
    def write(cls, context: PlaceContext, old: Values, new: Values) -> None:
        products: dict[str, dict[str, Any]] = {sku: {} for sku, _ in new}
        for (sku, name), v in (old | new).items():
            if sku in products:
                rare = [v.corrected, v.inherited]
                products[sku][name] = [v.stamp, v.text, *(rare if any(rare) else ())]
        values = [(sku, encode(fields).decode()) for sku, fields in products.items()]
        run(upsert("bundlehub_product", ["sku"], ["fields"]), context.place, values)
        cls.report(context, old, new)

    @staticmethod
    def report(context: PlaceContext, old: Values, new: Mapping[tuple[str, str], Value | None]) -> None:
        if context.watch:
            known, place = {sku for sku, _ in old}, place_json(context.place)
            before: dict[str, dict[str, Any]] = defaultdict(dict)
            after: dict[str, dict[str, Any]] = defaultdict(dict)
            for (sku, name), was, text in _differences(old, new):
                if (was, text) == (None, "null") and sku in known:
                    continue  # It clears a field that was never set.
                before[sku][name] = json.loads(was or "null", parse_float=Decimal)
                if text is not None:
                    after[sku][name] = json.loads(text, parse_float=Decimal)
            changes = [
                Change("catalog", {"sku": sku, **place}, fields if sku in known else None, after.get(sku))
                for sku, fields in before.items()
            ]
            if changes:
                context.watch(changes)


VALUE_TABLES: dict[str, type[Price] | type[Product]] = {"pricing": Price, "catalog": Product}


def apply_values(context: PlaceContext, updates: Sequence[Any]) -> dict[int, str]:
    """Apply prices or catalog entries, and return the reason for each refused index."""
    table = VALUE_TABLES[context.kind]
    old = table.read(context.place, {update.sku for update in updates})
    new, refused = offer(old, updates)
    if new:
        table.write(context, old, new)
    return refused


def offer(old: Values, updates: Sequence[PriceUpdate | ProductUpdate]) -> tuple[Values, dict[int, str]]:
    """Return the values that these updates would replace or add, and the reason for each refused index."""
    names: dict[str, set[str]] = defaultdict(set)
    for sku, name in old:
        names[sku].add(name)
    values, refused = dict(old), {}
    for i, update in enumerate(updates):
        if isinstance(update, PriceUpdate):
            texts = {update.currency: f"{update.price:f}"}
        else:
            texts = {name: encode(value).decode() for name, value in update.fields.items()}
        if len(known := names[update.sku] | texts.keys()) > MOST_FIELDS:
            refused[i] = f"{update.sku!r} would have more than {MOST_FIELDS} fields"
            continue
        names[update.sku] = known
        for name, text in texts.items():
            values[update.sku, name] = newest(values.get((update.sku, name)), update, text)
    return {key: value for key, value in values.items() if value is not old.get(key)}, refused


def _differences(
    old: Values, new: Mapping[tuple[str, str], Value | None]
) -> Iterator[tuple[tuple[str, str], str | None, str | None]]:
    for key, value in new.items():
        before, after = old[key].text if key in old else None, value.text if value else None
        if before != after:
            yield key, before, after
