import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundlehub.clock import to_moment
from bundlehub.errors import Lasting
from bundlehub.settings import Settings, get_settings
from bundlehub.stock.bodies import Reader
from bundlehub.stock.cells import Spelling
from bundlehub.stock.files import FIELDS, read_bodies

plain_reader = Reader(Settings(home=None))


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
        ("inventory", '{"sku": "A", "quantity": 1, "at": "9999-01-01T08:00Z"}', "an hour ahead"),
        ("inventory", '{"sku": "A", "quantity": 1, "at": 1600000000}', "must be a time"),
        ("inventory", " " * 300_000, "limits.message_kb"),
        ("pricing", '{"sku": "A", "price": "1"}', 'lacks "currency"'),
        ("pricing", '{"sku": "A", "price": -1, "currency": "USD"}', "negative"),
        ("catalog", '{"sku": "A"}', "lacks a field"),
        ("catalog", '{"sku": "A", "images": "a.jpg"}', "must be a list"),
        ("catalog", '{"sku": "A", "name": "\\ud800"}', "cannot be written"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_body_is_refused_with_its_reason(kind, body, problem):
    with pytest.raises(Lasting, match=problem):
        plain_reader.update(kind, body.encode(), None)


@pytest.mark.parametrize(("number", "value"), [("12.50000000000000000000", 12.5), ("0E-20", 0)])
def test_zeros_that_pad_a_number_are_no_digits(number, value):
    assert (
        plain_reader.update("inventory", f'{{"sku": "A", "quantity": {number}}}'.encode(), None).quantity
        == value
    )


def test_the_message_id_stands_in_for_a_movements_id():
    assert plain_reader.update("inventory", b'{"sku": "A", "change": 1}', "m-1").id == "m-1"
    assert plain_reader.update("inventory", b'{"sku": "A", "change": 1, "id": 7}', "m-1").id == "7"


def test_a_time_without_a_zone_is_read_in_the_configured_one(configure):
    configure(timezone="Europe/Paris")
    update = Reader(get_settings()).update(
        "inventory", b'{"sku": "A", "quantity": 1, "at": "2020-07-01 08:00"}', None
    )
    assert to_moment(update.at).isoformat() == "2020-07-01T06:00:00+00:00"


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.datetimes().map(str)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.just("units"), inner), max_leaves=4
)


@given(st.sampled_from(sorted(FIELDS)), st.data())
def test_any_body_is_read_or_refused(kind, data):
    fields = st.dictionaries(st.sampled_from(FIELDS[kind]), values)
    body = data.draw(st.binary() | fields.map(lambda given: json.dumps({"sku": "A", **given}).encode()))
    with suppress(Lasting):
        assert plain_reader.update(kind, body, "id").sku


@given(st.text('0123456789.,;:/-+()eE" \n\r\0APM'))
def test_any_table_is_read_or_refused(text):
    for start in ("sku;quantity\nA;", "sku;quantity;at\nA;1;"):
        with suppress(Lasting):
            assert read_bodies(f"{start}{text}".encode(), "inventory", plain_reader, Spelling())
