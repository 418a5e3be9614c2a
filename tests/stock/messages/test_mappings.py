import re

import pytest
import yaml

from bundlehub.errors import BadInput, SettingsError
from bundlehub.stock.messages.bodies import Unplaced
from tests.support.depot import Depot, at, counted, delivery

PRICING = "pricing.paris.wh_1"


def mapped(kind="inventory", **mapping):
    return Depot(builders={kind: mapping})


def quantities(message):
    return {update.sku: update.quantity for update in message.updates}


def refusal(depot, body, key="inventory.paris.wh_1"):
    with pytest.raises(BadInput) as raised:
        depot.read(body, key)
    return str(raised.value)


def test_one_error_names_every_unknown_field_and_its_line_can_be_pasted():
    body = [counted(0, 1) | {"merchant": "m1", "Till no": 4}, counted(0, 2, "B") | {"merchant": "m2", "a": 1}]
    reason = refusal(mapped(ignore="a"), body)
    assert "'merchant' ('m1', 'm2'), 'Till no' ('4')" in reason and "under builders.inventory" in reason
    (line,) = re.findall("`(.*?)`", reason)
    assert quantities(mapped(**yaml.safe_load(line)).read(body)) == {"A": 1, "B": 2}


@pytest.mark.parametrize(
    ("more", "advice"),
    [
        ({"state": "WASTE"}, "`only: {state: [VALUE]}`"),
        ({"quantity": None, "change": 5, "id": 1, "movement_type": 601}, 'negate "change"'),
        ({"Stock UOM": "Box"}, "`fields: {unit: Stock UOM}`"),
        ({"uom": "kg"}, "`units: [kg]`"),
        ({"BatchNum": "L1"}, "`sum_over: [BatchNum]`"),
        ({"Halle": "WH 3"}, "`fields: {location: Halle}`"),
        ({"Gezählt": "13.12.2020"}, "`fields: {at: Gezählt}`"),
        ({"meta": {"warehouse": "wh_3"}}, "meta.FIELD"),
        ({"Warehouse.Name": "wh_3"}, "`fields: {location: Warehouse.Name}`"),
        ({"broken": True}, "`only: {broken: [VALUE]}`"),
        ({"ConversionFactor": 12}, "`only: {ConversionFactor: [VALUE]}`"),
        ({"quantity": None, "OnHand": 4}, "`fields: {quantity: FIELD}`"),
    ],
)
def test_a_field_that_shows_a_sign_of_mattering_is_not_offered_for_ignoring(more, advice):
    reason = refusal(Depot(), {"sku": "A", "quantity": 4} | more)
    assert advice in reason and "ignore" not in reason


def test_only_passes_over_other_values_and_refuses_an_update_without_the_field():
    depot = mapped(only={"state": "IN_STOCK"})
    body = [counted(0, 10) | {"state": "in_stock"}, counted(0, 2) | {"state": "WASTE", "why": "broken"}]
    assert quantities(depot.read(body)) == {"A": 10}
    assert depot.read({"snapshot": True, "state": "WASTE", "items": []}).snapshot is None
    assert depot.read({"snapshot": True, "items": body[1:]}).snapshot is None
    assert "no 'state'" in refusal(depot, counted(0, 1))


def test_a_cloud_event_with_nested_fields_is_read_and_the_rest_of_its_objects_is_asked_about():
    fields = {"items": "data.counts", "sku": "article.code", "location": "shop", "at": "time"}
    counts = [{"article": {"code": "A", "name": "Mug"}, "qty": n, "lot": n} for n in (1, 2)]
    event = {"specversion": "1.0", "type": "counted", "time": "/Date(1577865600000+0100)/"}
    event["data"] = {"shop": "wh_1", "counts": counts}
    for shop in ("shop", "data.shop"):
        depot = mapped(fields=fields | {"location": shop}, only={"type": "counted"}, sum_over="lot")
        assert depot.read(event).updates == [*depot.read(counted(0, 3) | {"type": "counted"}).updates]
    counts[0]["article"]["size"] = "XL"
    assert "'article.size' ('XL')" in refusal(depot, event)
    assert quantities(mapped(fields=fields, ignore=["type", "article"], sum_over="lot").read(event)) == {
        "A": 3
    }
    one = {"type": "counted", "time": at(0), "data": {"sku": "A", "quantity": 5}}
    assert quantities(mapped(fields={"items": "data"}, ignore="*").read(one)) == {"A": 5}


def test_parts_of_a_sum_must_differ_in_what_is_summed_over():
    body = [counted(0, 1) | {"lot": "L1"}, counted(0, 2) | {"lot": "L1"}]
    assert "item 1 and item 2 both count" in refusal(mapped(sum_over="lot"), body)


def test_variants_without_a_sku_or_price_are_left_out_on_request_and_counted(caplog):
    body = {"variants": [{"sku": "A", "price": "$9.50"}, {"sku": "", "price": "1"}, {"sku": "B"}]}
    mapping = {"fields": {"items": "variants"}, "constants": {"currency": "CAD"}}
    assert "`skip_empty: true`" in refusal(mapped("pricing", **mapping), body, PRICING)
    with caplog.at_level("INFO"):
        (price,) = mapped("pricing", **mapping, skip_empty=True).read(body, PRICING).updates
    assert (price.sku, str(price.price), price.currency) == ("A", "9.50", "CAD")
    assert "left out 2" in caplog.text


@pytest.mark.parametrize("body", [{"sku": "A", "OnHand": 4}, {"Code": "A", "quantity": 4}])
@pytest.mark.parametrize("skip_empty", [True, False])
def test_an_update_whose_field_has_an_undeclared_name_is_not_taken_for_empty(body, skip_empty):
    reason = refusal(mapped(skip_empty=skip_empty), body)
    assert "Not declared" in reason and "skip_empty" not in reason


def test_a_name_that_two_cities_have_is_unclear_only_on_a_key_that_both_share():
    bindings = ["erp", "erp.{city}"]
    depot = Depot(
        locations={"paris": ["wh_1"], "lyon": ["wh_1"]}, builders={"inventory": {"bindings": bindings}}
    )
    body = counted(0, 7) | {"warehouse": "wh_1"}
    with pytest.raises(Unplaced, match=r"could be lyon\.wh_1 or paris\.wh_1"):
        depot.intake().read(delivery(body, "erp"), 0)
    for clear in (delivery(body, "erp.paris"), delivery(body | {"city": "Paris"}, "erp")):
        assert quantities(depot.intake().read(clear, 0)) == {"A": 7}


def test_an_items_empty_field_does_not_hide_the_one_beside_the_list():
    item = {"sku": "A", "quantity": 4, "warehouse": None, "uom": "", "at": None}
    assert "names paris.wh_3" in refusal(Depot(), {"warehouse": "wh_3", "items": [item]})
    assert "not pieces" in refusal(Depot(), {"uom": "Box", "items": [item]})
    assert Depot().read({"at": at(0), "items": [item]}).updates == [*Depot().read(counted(0, 4)).updates]
    ended = {"price": 5, "currency": "EUR", "items": [{"sku": "A", "price": None}]}
    assert Depot().read(ended, PRICING).updates[0].price is None


def test_an_update_with_an_empty_list_of_items_is_not_lost():
    assert quantities(Depot().read(counted(0, 4) | {"items": []})) == {"A": 4}


def test_ignoring_an_events_type_does_not_ignore_the_type_in_its_data():
    event = {"type": "stock.moved", "data": {"sku": "A", "change": 5, "id": 1, "type": "sell"}}
    assert "both within 'data' and beside" in refusal(mapped(fields={"items": "data"}, ignore="type"), event)
    paths = {name: f"data.{name}" for name in ("sku", "change", "id")}
    assert "'data.type' ('sell')" in refusal(mapped(fields=paths, ignore="type"), event)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ({"price": "$15.00"}, "`constants: {currency: CODE}`"),
        ({"price": "15 EUR", "quantity": 10}, "`fields: {min_quantity: quantity}`"),
    ],
)
def test_a_price_that_is_unclear_gets_the_line_that_mends_it(body, advice):
    assert advice in refusal(Depot(), {"sku": "A"} | body, PRICING)


def test_a_declared_unit_passes_and_any_other_is_still_asked_about():
    depot = mapped(units="kg", ignore="*")
    assert quantities(depot.read({"sku": "A", "quantity": "1.5", "unit": "KG"})) == {"A": 1.5}
    assert "`units: [kg, g]`" in refusal(depot, {"sku": "A", "quantity": 500, "unit": "g"})


def test_a_catalog_entrys_date_is_one_of_its_fields_and_its_images_may_be_objects():
    body = {"sku": "A", "name": "New", "date": "2019-05-01", "images": [{"src": "a.jpg", "width": 9}]}
    (entry,) = Depot().read(body, "catalog.web").updates
    assert (entry.at, entry.fields) == (None, {"name": "New", "date": "2019-05-01", "images": ["a.jpg"]})
    assert "only: {locale" in refusal(Depot(), body | {"locale": "de"}, "catalog.web")


@pytest.mark.parametrize(
    ("kind", "mapping", "problem"),
    [
        ("pricing", {"sum_over": "lot"}, "builders.pricing.sum_over: only inventory"),
        ("pricing", {"constants": {"curency": "EUR"}}, "did you mean 'currency'"),
        ("inventory", {"only": {"state": ["VALUE"]}}, "only: write the values of 'state'"),
        ("inventory", {"only": {"state": []}}, "only: write the values of 'state'"),
        ("inventory", {"only": ["state"]}, "builders.inventory: .*only"),
    ],
)
def test_a_mistake_in_a_mapping_names_its_place(kind, mapping, problem):
    with pytest.raises(SettingsError, match=problem):
        mapped(kind, **mapping).read({})
