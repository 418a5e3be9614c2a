"""The API for programs. Every answer here is also checked against the OpenAPI document."""

import re
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
import requests
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from bundlehub import publish
from bundlehub.clock import in_seconds
from bundlehub.models.bundles.runs import Run
from bundlehub.models.database import close_database, transaction
from bundlehub.web import create_app
from tests.support.hub import wait_for
from tests.support.servers import embedded_only
from tests.support.shelves import put, stock_up
from tests.web.samples import OPERATOR, store

TOKEN = "s3cret=token/0123456789"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def ask(client, configure):
    configure(web_api_token=TOKEN)
    document = client.get("/api/openapi.json").json
    for schema in document["components"]["schemas"].values():
        schema.setdefault("additionalProperties", False)  # So that a key which it leaves out is noticed.

    def get(address, status=200, headers=BEARER, **options):
        response = client.get(address, headers=headers, **options)
        assert response.status_code == status, response.text
        path = urlsplit(address).path
        (described,) = (
            each for each in document["paths"] if re.fullmatch(each.replace("{name}", ".+"), path)
        )
        content = document["paths"][described]["get"]["responses"][str(status)]["content"]
        schema = content[response.mimetype]["schema"] | {"components": document["components"]}
        Draft202012Validator(schema).validate(response.json if response.is_json else response.text)
        return response

    return get


@embedded_only
def test_the_document_is_valid_and_describes_every_route(client):
    document = client.get("/api/openapi.json").json
    validate(document)

    routes = set()
    for rule in create_app().url_map.iter_rules():
        if rule.endpoint.startswith(("api.", "webhook.")):
            choices = re.search(r"<any\((.*)\):\w+>", rule.rule)
            for choice in choices[1].split(", ") if choices else [""]:
                routes.add(re.sub("<.*>", choice or "{name}", rule.rule.replace("<key>", "{key}")))
    assert routes == set(document["paths"])


def test_pages_follow_each_other_and_keep_their_filters(ask):
    stock_up("paris.wh_1", **{"A&1": "0.1", "B": "123456789012345678.5", "C": 3})
    stock_up("lyon.wh_1", **{"A&1": "0.2", "B": 0})

    pages, address = [], "/api/stock?sku=A%261&sku=B&location=wh_1&limit=3"
    while address:
        response = ask(address)
        pages.append([(row["sku"], row["city"]) for row in response.json["rows"]])
        address = response.json["next"]

    assert pages == [[("A&1", "lyon"), ("A&1", "paris"), ("B", "lyon")], [("B", "paris")]]
    assert '"quantity":123456789012345678.5,' in response.text
    assert "no-store" in response.headers["Cache-Control"]
    assert Decimal(str(ask("/api/totals?sku_prefix=A").json["rows"][0]["quantity"])) == Decimal("0.3")


@embedded_only
def test_prices_products_and_bundles_are_as_described(ask):
    put("pricing.paris.wh_1", {"sku": "A", "price": "12.50", "currency": "EUR"})
    put("catalog.web", {"sku": "A", "name": "Mug", "images": ["a.jpg"]})
    store("acme/FooBundle")
    store("acme/SecretBundle", public=False, tags={"v1.0.0": "^5.4"})

    gold = {"price_list": "gold", "min_quantity": 12, "valid_from": "2020-01-01T00:00:00Z"}
    put("pricing.paris.wh_1", {"sku": "A", "price": "8.50", "currency": "EUR", **gold})
    assert (
        ask("/api/prices?price_list=gold&quantity=12&at=2021-01-01T00:00Z").json["rows"][0]["price"] == "8.50"
    )
    assert [row["price"] for row in ask("/api/prices?quantity=12").json["rows"]] == ["12.50"]
    assert ask("/api/prices?currency=EUR").json["rows"][0]["price"] == "12.50"
    assert ask("/api/products?channel=web").json["rows"][0]["images"] == ["a.jpg"]
    (listed,) = ask("/api/bundles", headers={}).json["bundles"]
    assert "extras" not in ask(listed["api_url"], headers={}).json
    (secret,) = ask("/api/bundles?lacks_symfony=7.4", headers={}, auth=OPERATOR).json["bundles"]
    assert ask(secret["api_url"], headers={}, auth=OPERATOR).json["extras"] == {}
    for address in (secret["api_url"], "/badges/acme/SecretBundle.svg"):
        ask(address, 404)
    assert "SecretBundle" not in ask("/feed.atom").text + ask("/badges/acme/FooBundle.svg").text


@embedded_only
def test_only_the_token_opens_stock(ask, configure):
    for name in ("stock", "totals", "prices", "products"):
        for value in ("", "Bearer", "Bearer wrong", f"Basic {TOKEN}", "Bearer é"):
            refusal = ask(f"/api/{name}", 401, {"Authorization": value})
    assert refusal.headers["WWW-Authenticate"].startswith("Bearer")

    configure(web_api_token="")
    for value in ("Bearer ", "Bearer None"):
        ask("/api/stock", 401, {"Authorization": value})


@embedded_only
def test_a_wrong_parameter_is_named(ask):
    wrong = {
        "skus=A": "did you mean 'sku'",
        "limit=0": "limit",
        "cursor=x": "cursor",
        "city=a&city=b": "city",
    }
    for query, words in wrong.items():
        assert words in ask(f"/api/stock?{query}", 400).json["error"]


@embedded_only
def test_health_needs_no_token_and_follows_the_database(ask, configure, tmp_path):
    assert ask("/health", headers={}).json == {"healthy": True}

    close_database()
    (tmp_path / "broken").write_text("no database" * 100)
    configure(database_url=f"sqlite:///{tmp_path}/broken")
    assert "broken" not in ask("/health", 503, headers={}).text


@embedded_only
def test_gauges_tell_what_status_knows(hub, start_site, configure):
    configure(web_api_token=TOKEN)
    hub.write_settings(locations={"paris": ["wh_1"]})
    store("acme/FooBundle")
    with transaction():
        Run.update(succeeded_at=in_seconds(-3600)).execute()
    address = f"{start_site()}/metrics"
    for key, body in (("wh_1", {"sku": "A"}), ("wh_9", {"sku": "A", "quantity": 1})):
        publish(f"inventory.paris.{key}", body)

    def gauges():
        families = text_string_to_metric_families(requests.get(address, headers=BEARER).text)
        samples = (sample for family in families for sample in family.samples)
        found = {" ".join([s.name.removeprefix("bundlehub_"), *s.labels.values()]): s.value for s in samples}
        return found["failures"] and "kept_messages inventory.paris.wh_9" in found and found

    found = wait_for(gauges)
    assert (found["healthy"], found["failures"], found["bundles active"]) == (0, 1, 1)
    assert found["queue_depth pricing.paris.wh_1"] == 0
    assert found["location_age_seconds inventory.paris.wh_1"] == float("inf")  # Its message was broken.
    assert found["location_age_seconds pricing.paris.wh_1"] == float("inf")
    publish("inventory.paris.wh_1", {"sku": "A", "quantity": 1})
    wait_for(lambda: gauges()["location_age_seconds inventory.paris.wh_1"] < 600)
    assert 3600 <= found["stalest_bundle_age_seconds"] < 4200
    assert requests.get(address).status_code == 401
