import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bundlehub.clock import to_moment
from bundlehub.errors import Lasting
from bundlehub.stock.messages.update_types import FIELDS
from tests.support.depot import Depot, at, counted

KEYS = {"inventory": "inventory.paris.wh_1", "pricing": "pricing.paris.wh_1", "catalog": "catalog.web"}
PRICE = {"sku": "A", "price": "9.50", "currency": "USD"}
COUNT = {"sku": "A", "quantity": 1}
PICK = {"sku": "A", "change": 1, "id": "x"}
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def depot():
    return Depot(timezone=None)


def read(depot, body, kind="inventory", message_id=None):
    (update,) = depot.read(body.encode() if isinstance(body, str) else body, KEYS[kind], message_id).updates
    return update


@pytest.mark.parametrize(
    ("kind", "body", "problem"),
    [
        ("inventory", "nope", "not valid JSON"),
        ("inventory", '{"quantity": 1}', 'lacks "sku"'),
        ("inventory", '{"sku": "A\\u0000", "quantity": 1}', '"sku" must be text'),
        ("inventory", '{"sku": "A", "quantity": true}', "must be a number"),
        ("inventory", '{"sku": "A", "quantity": "NaN"}', "must be a number"),
        ("inventory", '{"sku": "A", "quantity": 1e999999}', "more than 18 digits"),
        ("inventory", '{"sku": "A", "quantity": 1e-19}', "more than 18 digits"),
        ("inventory", '{"sku": "A", "quantity": 1e-99999999}', "more than 18 digits"),
        ("inventory", '{"sku": "A", "quantity": 1, "change": 1}', "both"),
        ("inventory", '{"sku": "A", "change": 1}', 'lacks "id"'),
        ("inventory", '{"sku": "A", "quantity": 1, "at": "2020-01-01T08:00"}', "no zone"),
        ("inventory", '{"sku": "A", "quantity": 1, "at": "9999-01-01T08:00Z"}', "5 minutes ahead"),
        ("inventory", '{"sku": "A", "quantity": 1, "at": 16000}', "must be a time"),
        ("inventory", '{"sku": "A", "quantity": 1, "at": "2020-01-01"}', "opening or closing"),
        ("inventory", '{"sku": "A", "quantity": 1, "snapshot": true}', 'under "items"'),
        ("inventory", '{"snapshot": true, "items": [{"sku": "A", "change": 1, "id": 1}]}', "only counts"),
        ("inventory", '{"snapshot": true, "part": 1, "items": []}', "go together"),
        ("inventory", '{"snapshot": true, "part": 1, "parts": 2, "items": []}', "belong together"),
        ("inventory", '{"snapshot": true, "page": 1, "pages": 2, "items": []}', "one page of a snapshot"),
        ("inventory", '{"snapshot": true, "warehouse": "wh_3", "items": []}', "names paris.wh_3"),
        ("inventory", '{"snapshot": "false", "items": []}', "true, false or a name"),
        ("inventory", '[{"sku": "A", "quantity": 1}, 7]', "item 2: it is no JSON object"),
        ("inventory", '[{"sku": "A", "qty": 1}, {"sku": "A", "qty": 2}]', "item 1 and item 2 both count"),
        ("inventory", " " * 300_000, "limits.message_kb"),
        ("pricing", '{"sku": "A", "price": "1"}', 'lacks "currency"'),
        ("pricing", '{"sku": "A", "price": -1, "currency": "USD"}', "negative"),
        ("catalog", '{"sku": "A"}', "lacks a field"),
        ("catalog", '{"sku": "A", "images": [{"alt": "a"}]}', "must be a list"),
        ("catalog", '{"sku": "A", "name": "\\ud800"}', "cannot be written"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_body_is_refused_with_its_reason(depot, kind, body, problem):
    with pytest.raises(Lasting, match=problem):
        read(depot, body, kind)


@pytest.mark.parametrize(("number", "value"), [("12.50000000000000000000", 12.5), ("0E-20", 0)])
def test_zeros_that_pad_a_number_are_no_digits(depot, number, value):
    assert read(depot, f'{{"sku": "A", "quantity": {number}}}').quantity == value


def test_the_message_id_stands_in_for_a_movements_id(depot):
    assert read(depot, {"sku": "A", "change": 1}, message_id="m-1").id == "m-1"
    assert read(depot, {"sku": "A", "change": 1, "id": 7}, message_id="m-1").id == "7"
    moves = depot.read([{"sku": "A", "change": 1}] * 2, message_id="m-1").updates
    assert [move.id for move in moves] == ["m-1/1", "m-1/2"]


@pytest.mark.parametrize(
    "given",
    [
        {"at": "2020-07-01 08:00"},
        {"at": 1593583200},
        {"at": "1593583200000"},
        {"at": 1593583200.0},
        {"at": 1593583200_000_000_000},
        {"at": 20200701080000},
        {"Timestamp": "2020-07-01T06:00:00Z"},
        {"at": 1593583200, "timestamp": "2020-07-02T00:00:00Z"},
    ],
)
def test_a_time_is_read_as_it_comes(given):
    assert to_moment(read(Depot(), COUNT | given).at).isoformat() == "2020-07-01T06:00:00+00:00"


@pytest.mark.parametrize(
    ("body", "name", "value"),
    [
        (PRICE, "customer_group", "wholesale"),
        (PRICE, "channel", "b2b"),
        (PRICE, "is_active", False),
        (COUNT, "state", "WASTE"),
        (COUNT, "Stock UOM", "Box"),
        (COUNT, "uom", "case"),
        (COUNT, "lot", "L1"),
        (COUNT, "merchant", 7),
        (COUNT, "header", {"timestamp": at(0)}),
        (COUNT | {"timestamp": at(9)}, "counted_at", at(0)),
        (COUNT | {"at": None}, "timestamp", at(0)),
        (COUNT, "location", "wh_1/Shelf 1"),
        (COUNT, "warehouse", "wh_3"),
        (COUNT, "source_code", "north"),
        (COUNT, "city", "lyon"),
        (PICK, "type", "sell"),
        (PICK, "movement_type", 601),
    ],
)
def test_a_field_that_is_not_ours_is_dropped_only_on_request(depot, body, name, value):
    kind = "pricing" if body is PRICE else "inventory"
    with pytest.raises(Lasting, match=name):
        read(depot, body | {name: value}, kind)
    depot.configure(builders={kind: {"ignore": [name.upper()]}})
    assert read(depot, body | {name: value}, kind) == read(depot, body, kind)


@pytest.mark.parametrize(
    ("body", "more"),
    [
        (PRICE, {"id": 7, "note": "x", "discount": None, "tags": [], "group": ""}),
        (COUNT, {"warehouse": "WH_1", "city": "Paris", "uom": "EA", "user": 7, "Name": "Mug", "EAN": "04"}),
        (COUNT, {"at": at(0), "timestamp": at(5), "snapshot": False}),
        (COUNT, {"order_ref": "2026-12-01-0007"}),
        (PICK, {"location": "wh_1/Shelf 1", "lot": "L1", "bin": "wh_3"}),
    ],
)
def test_harmless_fields_pass(depot, body, more):
    assert read(depot, body | more, "pricing" if body is PRICE else "inventory").sku == "A"


def test_fields_beside_the_items_apply_to_each_under_the_senders_names(depot):
    fields = {"sku": "ItemCode", "quantity": "OnHand", "at": "Day+Clock", "items": "Lines", "location": "Whs"}
    depot.configure(builders={"inventory": {"fields": fields}}, location_aliases={"01": "paris.wh_1"})
    lines = [{"ItemCode": "A", "OnHand": 1}, {"ItemCode": "B", "OnHand": 2, "Clock": "09:05"}]
    message = depot.read({"Day": "2020-01-01", "Clock": "09:00", "Whs": "01", "Lines": lines})
    assert message.updates == [read(depot, counted(0, 1)), read(depot, counted(5, 2, "B"))]


def test_an_items_own_field_beats_the_one_beside_the_items_under_any_name(depot):
    body = {"at": at(9), "quantity": 10, "items": [{"sku": "A", "qty": 2, "timestamp": at(0)}]}
    assert depot.read(body).updates == [read(depot, counted(0, 2))]


def test_a_snapshot_says_what_it_is_in_any_letter_case(depot):
    snapshot = depot.read({"Snapshot": True, "At": at(0), "Part": 1, "PARTS": 2, "Items": [COUNT]}).snapshot
    assert (snapshot.part, snapshot.parts) == (1, 2)


def test_a_name_of_ours_can_mean_something_else_to_the_sender(depot):
    depot.configure(builders={"inventory": {"fields": {"change": "quantity"}}})
    assert read(depot, {"sku": "A", "quantity": -2, "id": "x"}).change == -2


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.datetimes().map(str)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.just("units"), inner), max_leaves=4
)


@with_fixtures
@given(st.sampled_from(sorted(FIELDS)), st.data())
def test_any_body_is_read_or_refused(depot, kind, data):
    others = (
        "items",
        "snapshot",
        "part",
        "parts",
        "counted",
        "city",
        "location",
        "valid_from",
        "min_qty",
        "ts",
    )
    fields = st.dictionaries(st.sampled_from(FIELDS[kind] + others), values)
    usual = {"inventory": COUNT, "pricing": PRICE, "catalog": {"sku": "A"}}[kind]
    body = data.draw(st.binary() | fields.map(lambda given: json.dumps(usual | given).encode()))
    with suppress(Lasting):
        assert all(update.sku for update in depot.read(body, KEYS[kind], "id").updates)


@with_fixtures
@given(st.text('0123456789.,;:/-+()eE" \n\r\0APM'))
def test_any_table_is_read_or_refused(depot, text):
    for start in ("sku;quantity\nA;", "sku;quantity;at\nA;1;"):
        with suppress(Lasting):
            assert depot.items(f"{start}{text}")
