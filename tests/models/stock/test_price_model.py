"""Random prices and catalog entries, in any order and with repeats, give what a plain model gives."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count, product
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bundlehub import get_prices, get_products
from bundlehub.models.database import engine
from bundlehub.models.stock.rename import rename
from bundlehub.stock.queues import storing
from tests.support.depot import Depot, at, delivery
from tests.support.price_clock import PriceClock

examples = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
ids = count()
# The views read the real clock, and day 3 is today. No price begins or ends within a day of it.
TODAY = 3
START = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) - timedelta(days=TODAY)
PERIODS = [
    (None, None),
    (None, None),
    (None, 0),
    (None, 4),
    (0, None),
    (1, 1),
    (1, 4),
    (1, None),
    (5, 5),
    (5, None),
]
prices = st.fixed_dictionaries(
    {
        "price": st.sampled_from(["1.25", "12.50", "3", "4", "0", None]),
        "currency": st.sampled_from(["EUR", "EUR", "EUR", "USD"]),
        "price_list": st.sampled_from([None, None, None, "gold", "silver"]),
        "min_quantity": st.sampled_from([None, None, None, 9, 12]),
        "period": st.sampled_from(PERIODS),
    }
)
entries = st.just({"deleted": True}) | st.dictionaries(
    st.sampled_from(["name", "gtin", "colour"]), st.sampled_from([None, "x", "y"]), min_size=1
)


def noon(day):
    return (START + timedelta(days=day)).isoformat()


def body_of(update):
    dates = (None if day is None else noon(day)[:10] for day in update.get("period", ()))
    fields = {name: value for name, value in update.items() if name != "period"}
    return fields | dict(zip(("valid_from", "valid_to"), dates, strict=False))


def model_prices(updates, day, quantity=1, price_list=None):
    """The price in each currency. The updates are in the order of their times."""
    latest = {}
    for each in updates:
        start, end = each["period"]
        is_dated = (start, end) != (None, None)
        rank = bool(each["price_list"]), is_dated, -1 if start is None else start, each["min_quantity"] or 1
        if each["price_list"] in (None, price_list):
            latest[each["currency"], rank] = each["price"], end
    return {
        currency: price
        for (currency, (_, _, start, tier)), (price, end) in sorted(latest.items())
        if price is not None and tier <= quantity and start <= day and (end is None or day <= end)
    }


def model_entry(updates):
    fields = {}
    for each in updates:
        fields = {} if "deleted" in each else fields | each
    return fields


class Town:
    """Has the locations `old` and `new`, of which `new` opens late."""

    def __init__(self, kind, chance):
        self.kind, self.chance, self.city, self.sku = kind, chance, f"city{next(ids)}", f"P{next(ids)}"
        builders = {kind: {"per": "location", "bindings": ["{type}.{city}.all"]}}
        self.depot = Depot(builders=builders, locations={self.city: ["old", "new"]}, timezone="UTC")

    def deliver(self, updates, between=lambda: None):
        """Send each to `old`, `new` or both, shuffled and with repeats. Return what each should hold."""
        chance = self.chance
        targets = [chance.choice(["old", "new", "all", "all"]) for _ in updates]
        order = [*range(len(updates)), *chance.choices(range(len(updates)), k=len(updates) // 2)]
        chance.shuffle(order)
        opens = chance.randint(0, len(order))
        for name in chance.sample(["old", "new"], 2):  # Either queue may be far behind the other.
            waiting = [
                delivery(
                    body_of(updates[i]) | {"sku": self.sku, "at": at(i)},
                    f"{self.kind}.{self.city}.{targets[i]}",
                )
                for position, i in enumerate(order)
                if targets[i] == name or (targets[i] == "all" and (name == "old" or position >= opens))
            ]
            while waiting:
                size = chance.randint(1, 4)
                assert self.depot.send(*waiting[:size], key=f"{self.kind}.{self.city}.{name}") == {}
                waiting = waiting[size:]
                between()
        storing.inherit_shared(self.depot.topology.queues.values(), 60)
        return {
            name: [each for each, target in zip(updates, targets, strict=True) if target in (name, "all")]
            for name in ("old", "new")
        }

    def view(self, name, columns, location):
        where = f"sku = '{self.sku}' AND location = '{location}'"
        return (
            engine().execute_sql(f"SELECT {columns} FROM bundlehub_current_{name} WHERE {where}").fetchall()
        )


def mirror_of(changes, town, location):
    mirror = {}
    for change in changes:
        if (change.key["sku"], change.key["location"]) != (town.sku, location):
            continue
        if change.kind == "catalog":
            assert (change.before is None) == (not mirror)
            mirror = {} if change.after is None else mirror | change.after
        else:
            assert mirror.pop(change.key["currency"], None) == change.before != change.after
            mirror |= {} if change.after is None else {change.key["currency"]: change.after}
    return mirror


@pytest.fixture
def clock(database, monkeypatch):
    return PriceClock(monkeypatch, noon(0))


@examples
@given(st.lists(prices, min_size=3, max_size=14), st.integers().map(Random))
def test_readers_the_view_and_events_have_the_models_prices(clock, updates, chance):
    town, days = Town("pricing", chance), iter([0, 0, 1, 2, 2, 3])
    clock.go_to(noon(0), worker_runs=False)

    def check(location, own):
        for day, quantity, price_list in chance.sample(
            list(product(range(7), (1, 9, 12), (None, "gold"))), 8
        ):
            rows = get_prices(
                town.sku, location=location, at=noon(day), quantity=quantity, price_list=price_list
            )
            assert {row.currency: str(row.price) for row in rows} == model_prices(
                own, day, quantity, price_list
            )
        assert rows.count() == len(model_prices(own, day, quantity, price_list))
        shown = sorted(
            (each, Decimal(str(n))) for each, n in town.view("prices", "currency, price", location)
        )
        assert shown == [(each, Decimal(n)) for each, n in model_prices(own, TODAY).items()]

    held = town.deliver(updates, lambda: clock.go_to(noon(next(days, 3)), worker_runs=chance.random() < 0.5))
    clock.go_to(noon(TODAY))
    for location, own in held.items():
        check(location, own)
        assert mirror_of(clock.told, town, location) == model_prices(own, TODAY)
    rename(f"{town.city}.old", f"{town.city}.new", clock.watcher)
    check("new", updates)
    for day in (4, 5, 6):
        clock.go_to(noon(day))
        assert [mirror_of(clock.told, town, name) for name in ("old", "new")] == [
            {},
            model_prices(updates, day),
        ]


@examples
@given(st.lists(entries, min_size=2, max_size=8), st.integers().map(Random))
def test_readers_the_view_and_events_have_the_models_catalog_entry(clock, updates, chance):
    def without_nulls(fields):
        return {name: value for name, value in fields.items() if value is not None}

    def check(location, own):
        model, rows = model_entry(own), get_products(town.sku, location=location)
        stored = [without_nulls({"name": row.name, **row.attributes}) for row in rows]
        assert stored == ([without_nulls(model)] if model else [])
        assert town.view("products", "name", location) == ([(model.get("name"),)] if model else [])
        assert without_nulls(mirror_of(clock.told, town, location)) == without_nulls(model)

    town = Town("catalog", chance)
    for location, own in town.deliver(updates).items():
        check(location, own)
    rename(f"{town.city}.old", f"{town.city}.new", clock.watcher)
    check("new", updates)
    check("old", [])
