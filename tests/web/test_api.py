"""The API for programs. Every answer here is also checked against the OpenAPI document."""

import re
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from bundlehub.models.database import close_database
from bundlehub.web import create_app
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
                routes.add(re.sub("<.*>", choice or "{name}", rule.rule))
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
