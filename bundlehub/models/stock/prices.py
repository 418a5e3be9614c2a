"""The table of prices. It has a row for each SKU, place and set of terms."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import peewee
from msgspec.structs import replace

from ...clock import stamp_now
from ..database import Model
from ..fields import Text
from ..sql import Key, delete, lookup, place_json, run, store_wide
from . import price_rules as rules
from .changes import Change
from .newest_value import GONE, NewValues, Value, Values
from .place import PlaceContext
from .price_rules import AMOUNT, amount_of, name_of, terms_of, text_of
from .updates import UNDATED, PriceUpdate, Terms


class Price(Model):
    place = Key()
    sku = Key()
    currency = Key()
    price_list = Key()
    min_quantity = Key()
    valid_from = peewee.BigIntegerField()
    valid_to = peewee.BigIntegerField(null=True)
    price = Text()
    stamp = peewee.BigIntegerField()
    corrected = Text(default="")
    inherited = peewee.SmallIntegerField(default=0)
    announced = peewee.SmallIntegerField(default=0)
    next_change = peewee.BigIntegerField(null=True)
    ended_at = peewee.BigIntegerField(null=True)

    class Meta:
        primary_key = peewee.CompositeKey("sku", "place", *Terms._fields)

    @classmethod
    def read(cls, place: str, skus: Collection[str]) -> Values:
        return _read(place, [(sku,) for sku in skus], "sku")

    @classmethod
    def read_families(cls, place: str, families: Iterable[tuple[str, str]]) -> Values:
        """Read only the given currencies and lists of each SKU, since a SKU may be in thousands of lists."""
        wanted = [(sku, *rules.currency_and_list(family)) for sku, family in families]
        return _read(place, wanted, "sku", "currency", "price_list")

    @staticmethod
    def families(updates: Sequence[PriceUpdate]) -> set[tuple[str, str]]:
        return {(update.sku, rules.family_of(update.currency, update.price_list)) for update in updates}

    @staticmethod
    def family(name: str) -> str:
        return rules.family_of(*terms_of(name)[:2])

    @staticmethod
    def offer(old: Values, updates: Sequence[PriceUpdate]) -> tuple[Values, dict[int, str]]:
        return rules.offer(old, updates, stamp_now())

    @staticmethod
    def ends(name: str, text: str) -> int | None:
        return rules.ended_at(terms_of(name), text, stamp_now())

    @staticmethod
    def gaps(ours: Values, theirs: Values) -> Values:
        """Those of another place's prices that would take the place of none of ours."""
        now = stamp_now()
        priced = {
            (sku, *terms[:2])
            for (sku, name), value in ours.items()
            if (terms := terms_of(name)).min_quantity == "1" and rules.applies_at(terms, value.text, now)
        }
        return {
            (sku, name): value
            for (sku, name), value in theirs.items()
            if value.text != GONE and (sku, name) not in ours and (sku, *terms_of(name)[:2]) not in priced
        }

    @classmethod
    def write(cls, context: PlaceContext, old: Values, new: NewValues) -> None:
        """Store the new values, and announce what is now in force. `old` must hold whole families."""
        now = stamp_now()
        in_force = rules.general_in_force({**old, **new}, now)
        # A price that begins or ends changes the mark of another, which is then written too.
        displaced = {key: v for key, v in old.items() if key not in new and v.announced != (key in in_force)}
        new = {**new, **displaced}
        rows, removed = [], []
        for key, v in new.items():
            terms = terms_of(key[1])
            if v is None:
                removed.append((key[0], *terms))
                continue
            times = _NO_TIMES
            if terms.valid_from > UNDATED:
                times = rules.next_change(terms, v.text, now), rules.ended_at(terms, v.text, now)
            state = v.stamp, v.corrected, 1 if v.inherited else 0, 1 if key in in_force else 0
            rows.append(key[:1] + terms + amount_of(v.text) + state + times)
        if rows:
            store_wide("bundlehub_price", _KEYS, _VALUES, context.place, rows)
        if removed:
            run(delete("bundlehub_price", _KEYS), context.place, removed)
        if context.watch:
            cls.report(
                context, old, {key: v and replace(v, announced=key in in_force) for key, v in new.items()}
            )

    @staticmethod
    def report(context: PlaceContext, old: Values, new: NewValues) -> None:
        if context.watch:
            differences = _stored_differences if context.is_rehearsal else _announced_differences
            place = place_json(context.place)
            changes = [
                Change("pricing", {"sku": sku, **place, **terms}, before, after)
                for sku, terms, before, after in differences(old, new)
            ]
            if changes:
                context.watch(changes)


# Plain prices are in none of these indexes, and so cost no more to write.
Price.add_index(Price.next_change, where=Price.next_change.is_null(False))
Price.add_index(Price.ended_at, where=Price.ended_at.is_null(False))
Price.add_index(
    Price.sku,
    Price.place,
    Price.valid_from,
    name="bundlehub_price_dated",
    where=peewee.SQL(f"valid_from > {UNDATED}"),
)


def _columns(*names: str) -> tuple[str, ...]:
    """Mark the whole numbers, as `sql.rows` wants them."""
    return tuple(name + "#" * isinstance(getattr(Price, name), peewee.IntegerField) for name in names)


_STATE = ("stamp", "corrected", "inherited", "announced")
_KEYS = _columns("sku", *Terms._fields)
_VALUES = _columns(*AMOUNT, *_STATE, "next_change", "ended_at")
_NO_TIMES: tuple[int | None, int | None] = (None, None)
_Difference = tuple[str, dict[str, Any], str | None, str | None]


def _read(place: str, wanted: list[Any], *by: str) -> Values:
    columns = ", ".join(f"t.{name}" for name in ("sku", *Terms._fields, *_STATE, *AMOUNT))
    query = lookup("bundlehub_price", columns, " AND ".join(f"t.{name} = given.{name}" for name in by), *by)
    state, price = len(_KEYS), len(_KEYS) + len(_STATE)
    return {
        (row[0], name_of(row[1:state])): Value(
            row[state], text_of(row[price], row[price + 1 :]), *row[state + 1 : price]
        )
        for row in run(query, wanted, place)
    }


def _announced_differences(old: Values, new: NewValues) -> Iterator[_Difference]:
    before, after = (
        {
            (sku, terms_of(name).currency): amount_of(value.text)[0]
            for (sku, name), value in values.items()
            if value and value.announced
        }
        for values in (old, {**old, **new})
    )
    for key in after | before:
        if key not in before or key not in after or Decimal(before[key]) != Decimal(after[key]):
            yield key[0], {"currency": key[1]}, before.get(key), after.get(key)


def _stored_differences(old: Values, new: NewValues) -> Iterator[_Difference]:
    """Whoever tries out a file wants to see each of its prices, and not only those that are in force."""
    for (sku, name), value in new.items():
        was, *old_details = amount_of(old[sku, name].text if (sku, name) in old else GONE)
        price, *details = amount_of(value.text if value else GONE)
        if (was and Decimal(was), old_details) != (price and Decimal(price), details):
            columns = terms_of(name)._asdict() | dict(zip(AMOUNT[1:], details, strict=True))
            yield sku, rules.describe(columns), was or None, price or None
