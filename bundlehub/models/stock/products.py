"""The table of catalog entries. Each field has its own stamp, and the newest value of each field wins."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import Any

import peewee

from ..database import Model
from ..fields import Text
from ..sql import Key, lookup, place_json, run, upsert
from .changes import Change
from .decimals import encode
from .newest_value import ALL_FIELDS, GONE, NewValues, Value, Values, newest
from .place import PlaceContext
from .updates import ProductUpdate

MOST_FIELDS = 500


class Product(Model):
    """A catalog entry. `fields` is JSON that holds a `Value` for each field.

    A deletion is an update that sets every field to `GONE`. The entry is `deleted` while no field is newer.
    """

    place = Key()
    sku = Key()
    fields = Text()
    deleted = peewee.SmallIntegerField(default=0)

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
    def read_families(cls, place: str, families: Iterable[tuple[str, str]]) -> Values:
        return cls.read(place, [sku for sku, _ in families])

    @staticmethod
    def families(updates: Sequence[ProductUpdate]) -> set[tuple[str, str]]:
        return {(update.sku, "") for update in updates}

    @staticmethod
    def family(name: str) -> str:
        return ""

    @staticmethod
    def offer(old: Values, updates: Sequence[ProductUpdate]) -> tuple[Values, dict[int, str]]:
        names: dict[str, set[str]] = defaultdict(set)
        for sku, name in old:
            names[sku].add(name)
        values, refused = dict(old), {}
        for i, update in enumerate(updates):
            sku = update.sku
            if update.deleted:
                texts = dict.fromkeys([*sorted(names[sku] - {ALL_FIELDS}), ALL_FIELDS], GONE)
            else:
                texts = {name: encode(value).decode() for name, value in update.fields.items()}
            known = names[sku].union(texts)
            if len(known) - (ALL_FIELDS in known) > MOST_FIELDS:
                refused[i] = f"{sku!r} would have more than {MOST_FIELDS} fields"
                continue
            names[sku], deletion = known, values.get((sku, ALL_FIELDS))
            for name, text in texts.items():
                values[sku, name] = newest(values.get((sku, name), deletion), update, text)
        return {key: value for key, value in values.items() if value is not old.get(key)}, refused

    @staticmethod
    def ends(name: str, text: str) -> int | None:
        return None

    @staticmethod
    def gaps(ours: Values, theirs: Values) -> Values:
        """The fields of another place's entries that ours never had."""
        return {
            (sku, name): value
            for (sku, name), value in theirs.items()
            if value.text != GONE and (sku, name) not in ours and (sku, ALL_FIELDS) not in ours
        }

    @classmethod
    def write(cls, context: PlaceContext, old: Values, new: Values) -> None:
        products: dict[str, dict[str, Any]] = {sku: {} for sku, _ in new}
        listed = set()
        for (sku, name), v in (old | new).items():
            if sku in products:
                rare = [v.corrected, v.inherited]
                products[sku][name] = [v.stamp, v.text, *(rare if any(rare) else ())]
                if v.text != GONE:
                    listed.add(sku)
        values = [(sku, encode(fields).decode(), int(sku not in listed)) for sku, fields in products.items()]
        run(upsert("bundlehub_product", ["sku"], ["fields", "deleted#"]), context.place, values)
        cls.report(context, old, new)

    @staticmethod
    def report(context: PlaceContext, old: Values, new: NewValues) -> None:
        if not context.watch:
            return
        was_listed, is_listed = (
            {sku for (sku, _), value in values.items() if value and value.text != GONE}
            for values in (old, {**old, **new})
        )
        before: dict[str, dict[str, Any]] = defaultdict(dict)
        after: dict[str, dict[str, Any]] = defaultdict(dict)
        for (sku, name), value in new.items():
            was, text = old[sku, name].text if (sku, name) in old else GONE, value.text if value else GONE
            stays = sku in was_listed and sku in is_listed
            if was == text or (stays and (was or "null") == (text or "null")):
                continue  # To a subscriber, a field that is null is the same as one that is missing.
            before[sku][name] = json.loads(was or "null", parse_float=Decimal)
            if sku in is_listed:
                after[sku][name] = json.loads(text or "null", parse_float=Decimal)
        place = place_json(context.place)
        changes = [
            Change("catalog", {"sku": sku, **place}, fields if sku in was_listed else None, after.get(sku))
            for sku, fields in before.items()
        ]
        if changes:
            context.watch(changes)
