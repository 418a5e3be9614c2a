"""Random streams of updates give what a plain model of the rules gives."""

from datetime import datetime
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bundlehub import get_prices
from bundlehub.clock import SECOND, stamp_now, to_moment
from bundlehub.errors import BadInput
from bundlehub.models.stock.history import history
from bundlehub.models.stock.rename import drop, rename
from bundlehub.stock.queues import storing
from tests.support.depot import Depot, at, counted, delivery, move, snapshot
from tests.support.warehouse import model_stock

examples = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
skus, minutes = st.sampled_from(["007", "7", "A"]), st.integers(0, 6)
numbers = st.integers(0, 2).map(str) | st.decimals(-9, 9, places=2).map(str)
ids = count()
bodies = st.one_of(
    st.builds(counted, minutes, numbers, skus),
    st.builds(lambda minute, n, sku: move(minute, n, f"m{next(ids)}", sku), minutes, numbers, skus),
    st.builds(lambda minute, ns: snapshot(minute, **ns), minutes, st.dictionaries(skus, numbers, min_size=1)),
    st.builds(
        lambda minute, ns: snapshot(minute, {"snapshot": False}, **ns),
        minutes,
        st.dictionaries(skus, numbers),
    ),
)


@pytest.fixture
def depot(database):
    return Depot()


def send_in_batches(depot, sent, chance, key="inventory.paris.wh_1"):
    while sent:
        size = chance.randint(1, 6)
        assert depot.send(*sent[:size], key=key) == {}
        sent = sent[size:]


def assert_history_explains(stock):
    for sku, quantity in stock.items():
        assert [0, *(entry["quantity"] for entry in history(sku))][-1] == quantity


@examples
@given(st.lists(bodies, min_size=1, max_size=20), st.randoms(use_true_random=False))
def test_any_order_batching_and_repeats_give_the_models_stock_and_events(depot, monkeypatch, bodies, chance):
    drop("paris.wh_1", lambda kind: None)
    told = {}

    def follow(changes):
        for change in changes:
            assert told.get(change.key["sku"]) == change.before != change.after
            told[change.key["sku"]] = change.after

    monkeypatch.setattr(storing, "watcher", lambda kind: follow)
    sent = bodies + chance.choices(bodies, k=len(bodies))
    chance.shuffle(sent)
    send_in_batches(depot, sent, chance)
    assert depot.stock() == model_stock(sent) == told
    assert_history_explains(depot.stock())


@examples
@given(st.lists(st.tuples(bodies, st.booleans()), min_size=1, max_size=12), st.randoms(use_true_random=False))
def test_leaving_out_the_time_of_a_send_changes_nothing_however_long_it_waits(depot, stream, chance):
    drop("paris.wh_1", lambda kind: None)
    start = stamp_now() - 3600 * SECOND
    dated, sent = [], []
    for n, (body, has_at) in enumerate(stream):
        stamp = (start // SECOND + 5 * n) * SECOND
        dated.append(body | {"at": to_moment(stamp).isoformat()})
        when = chance.choice([{"headers": {"sent": str(stamp)}}, {"timestamp": stamp // SECOND}])
        sent.append(delivery(dated[-1] if has_at else body | {"at": None}, **when))
    send_in_batches(depot, sent, chance)
    assert depot.stock() == model_stock(dated)


@examples
@given(st.lists(bodies, min_size=1, max_size=15), st.randoms(use_true_random=False))
def test_a_rename_gives_the_stock_of_all_that_came_under_either_name(depot, bodies, chance):
    for name in ("wh_1", "wh_3"):
        drop(f"paris.{name}", lambda kind: None)
    bodies = [body | {"at": at(n)} for n, body in enumerate(bodies)]
    for body in chance.sample(bodies, len(bodies)):
        for name in chance.choice([["wh_1"], ["wh_3"], ["wh_1", "wh_3"]]):
            assert depot.send(body, key=f"inventory.paris.{name}") == {}
    rename("paris.wh_3", "paris.wh_1", lambda kind: None)
    assert (depot.stock(), depot.stock("wh_3")) == (model_stock(bodies), {})
    assert_history_explains(depot.stock())
    assert depot.send(*bodies) == {}
    assert depot.stock() == model_stock(bodies)


DAYS = ["2020-01-01", "2020-01-02"]
HARMLESS = [{}, {"note": "x"}, {"uom": "EA"}, {"warehouse": "WH_1"}]
MEANINGFUL = [{"uom": "case"}, {"warehouse": "wh_3"}, {"source_code": "north"}, {"status": "damaged"}]


@st.composite
def as_an_erp_writes_it(draw):
    """A count or movement as it is sent, and in our own form. The second is None if it must be refused."""
    day, clock = draw(st.sampled_from(DAYS)), draw(st.sampled_from([None, "09", "15"]))
    ours = {"sku": draw(skus)}
    if is_count := draw(st.booleans()):
        ours |= {"quantity": draw(numbers)}
    else:
        ours |= {"change": draw(numbers), "id": f"m{next(ids)}"}
    moment = f"{day}T{clock}:00:00Z"
    spellings = [moment, int(datetime.fromisoformat(moment).timestamp())] if clock else [day]
    more = draw(st.sampled_from([*HARMLESS, *HARMLESS, *MEANINGFUL, {"lot": "L1"}]))
    sent = {draw(st.sampled_from([name, name.upper()])): value for name, value in ours.items()} | more
    sent[draw(st.sampled_from(["at", "timestamp", "Date"]))] = draw(st.sampled_from(spellings))
    if more in MEANINGFUL or (is_count and "lot" in more):
        return sent, None
    return sent, ours | {"at": moment if clock else day}


def placed_in_its_day(body, meaning):
    """With a time of day, or None where a count's date leaves that unclear."""
    if body is None or body["at"] not in DAYS:
        return body
    clock = {"opening": "00:00:00", "closing": "23:59:59"}.get(meaning) if "quantity" in body else "12:00:00"
    return clock and body | {"at": f"{body['at']}T{clock}Z"}


@examples
@given(
    st.lists(st.tuples(as_an_erp_writes_it(), st.booleans()), min_size=1, max_size=10),
    st.sampled_from([None, "opening", "closing"]),
)
def test_messages_and_files_refuse_the_same_and_store_the_rest(depot, stream, meaning):
    drop("paris.wh_1", lambda kind: None)
    depot.configure(timezone="UTC", builders={"inventory": {"counted": meaning}})
    accepted = []
    for (sent, ours), as_file in stream:
        body, table = (
            placed_in_its_day(ours, meaning),
            f"{','.join(sent)}\n{','.join(map(str, sent.values()))}",
        )
        if not as_file:
            assert bool(depot.send(sent)) == (body is None)
        elif body:
            depot.load(table)
        else:
            with pytest.raises(BadInput):
                depot.load(table)
        accepted += [body] if body else []
    assert depot.stock() == model_stock(accepted)


def model_values(offers):
    """By key, the latest value; of those with one time, the last to arrive that is no repeat."""
    values = {}
    for key in {key for key, _, _ in offers}:
        own = [(minute, value) for other, minute, value in offers if other == key]
        latest = max(minute for minute, _ in own)
        *_, values[key] = dict.fromkeys(value for minute, value in own if minute == latest)
    return values


entries = st.dictionaries(st.sampled_from(["name", "gtin", "allergens"]), st.none() | skus, min_size=1)


@examples
@given(st.lists(st.tuples(minutes, entries), min_size=1, max_size=10), st.randoms(use_true_random=False))
def test_each_field_of_a_catalog_entry_has_the_models_value(depot, updates, chance):
    sku, updates = f"P{next(ids)}", updates + chance.choices(updates, k=len(updates))
    sent = [{"sku": sku, "at": at(minute), **fields} for minute, fields in updates]
    send_in_batches(depot, sent, chance, "catalog.web")
    offers = [(name, minute, value) for minute, fields in updates for name, value in fields.items()]
    assert depot.product(sku) == model_values(offers)


LIMITS = [{}, {}, {"note": "x"}, {"customer_group": "trade"}, {"per": 100}]
prices = st.tuples(st.sampled_from(["EUR", "USD"]), minutes, st.sampled_from(["1.25", "12.50", "3"]))


@examples
@given(
    st.lists(st.tuples(prices, st.booleans(), st.sampled_from(LIMITS)), min_size=1, max_size=12), st.data()
)
def test_a_warehouse_that_opens_at_any_moment_has_the_models_prices_of_its_city(depot, stream, data):
    sku, city = f"P{next(ids)}", f"city{next(ids)}"
    builders = {"pricing": {"bindings": ["pricing.{city}.all"]}}
    depot.configure(builders=builders, locations={city: ["old", "new"]})
    opens = data.draw(st.integers(0, len(stream)))
    offers = {"old": [], "new": []}
    for number, (offer, is_shared, limit) in enumerate([*stream, (None, False, {})]):
        if number == opens:
            storing.inherit_shared(depot.topology.queues.values(), 60)
        if offer is None:
            break
        currency, minute, price = offer
        body = {"sku": sku, "currency": currency, "price": price, "at": at(minute), **limit}
        key, is_limited = f"pricing.{city}.{'all' if is_shared else 'old'}", limit in LIMITS[3:]
        for name in ("old", "new") if is_shared else ("old",):
            offers[name] += [] if is_limited else [offer]
            if name == "old" or number >= opens:
                assert bool(depot.send(delivery(body, key), key=f"pricing.{city}.{name}")) == is_limited
    for name, own in offers.items():
        stored = {row.currency: str(row.price) for row in get_prices(sku, location=f"{city}.{name}")}
        assert stored == model_values(own)
