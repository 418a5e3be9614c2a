import hmac
import json
import re

from django.test import Client
from shop.models import Article

client = Client(headers={"Host": "localhost"})


def offer(hub, sku, price, quantity, category="kitchen", city="berlin"):
    Article.objects.create(sku=sku, category=category)
    hub.publish("catalog.web", {"sku": sku, "name": sku.title()})
    hub.publish(f"pricing.{city}.all", {"sku": sku, "price": price, "currency": "EUR"})
    hub.publish(f"inventory.{city}.wh_1", {"sku": sku, "quantity": quantity})


def kitchen_page():
    return re.findall("<li>(.*)</li>", client.get("/berlin/kitchen/").text)


def search(words):
    return [entry["name"] for entry in client.get("/search", {"q": words}).json()["results"]]


def call_webhook(count, secret=b"test-secret"):
    body = json.dumps(count).encode()
    headers = {"X-Signature": hmac.new(secret, body, "sha256").hexdigest()}
    return client.post("/webhooks/vendor", body, "application/json", headers=headers).status_code


def test_the_page_has_what_is_in_stock_in_the_city_cheapest_first(hub):
    offer(hub, "MUG", "12.50", 5)
    offer(hub, "PAN", "9.90", 2)
    offer(hub, "POT", "1.00", 0)
    offer(hub, "TEA", "1.00", 9, category="food")
    offer(hub, "WOK", "1.00", 9, city="munich")

    assert kitchen_page() == ["Pan: 9.90 €, 2 in stock", "Mug: 12.50 €, 5 in stock"]
    assert client.get("/paris/kitchen/").status_code == 404


def test_the_page_has_the_first_50(hub):
    skus = [f"CUP-{number}" for number in range(1, 53)]
    Article.objects.bulk_create(Article(sku=sku, category="kitchen") for sku in skus)
    hub.publish("catalog.web", [{"sku": sku, "name": sku} for sku in skus])
    hub.publish("pricing.berlin.all", [{"sku": sku, "price": sku[4:], "currency": "EUR"} for sku in skus])
    hub.publish("inventory.berlin.wh_1", [{"sku": sku, "quantity": 1} for sku in skus])

    assert [line.partition(":")[0] for line in kitchen_page()] == skus[:50]


def test_the_page_has_the_general_price_in_force(hub):
    offer(hub, "MUG", "12.50", 5)
    for terms in (
        {"price": "9.90", "valid_from": "2020-01-01"},
        {"price": "5.00", "valid_from": "2021-01-01", "valid_to": "2021-01-31"},
        {"price": "4.00", "price_list": "gold"},
        {"price": "3.00", "min_quantity": 12},
    ):
        hub.publish("pricing.berlin.all", {"sku": "MUG", "currency": "EUR", **terms})

    assert kitchen_page() == ["Mug: 9.90 €, 5 in stock"]


def test_a_shortage_in_one_warehouse_hides_neither_the_stock_nor_the_price_of_another(hub):
    offer(hub, "MUG", "12.50", 5)
    hub.publish("inventory.berlin.vendor", {"sku": "MUG", "change": -6, "id": "order-1"})
    hub.publish("pricing.berlin.vendor", {"sku": "MUG", "price": "8.00", "currency": "EUR"})

    assert kitchen_page() == ["Mug: 12.50 €, 5 in stock"]


def test_the_search_and_the_page_follow_the_catalog(hub):
    offer(hub, "MUG", "12.50", 5)
    hub.publish("catalog.web", {"sku": "MUG", "description": "White enamel"})
    assert search("enamel") == ["Mug"]

    hub.publish("catalog.web", {"sku": "MUG", "deleted": True})
    assert search("enamel") == kitchen_page() == []


def test_only_the_vendors_signed_and_newest_count_stands(hub):
    offer(hub, "POT", "24.00", 0)

    assert call_webhook({"item": "POT", "on_hand": 7, "counted_at": "2026-01-02T08:00:00Z"}) == 202
    assert call_webhook({"item": "POT", "on_hand": 3, "counted_at": "2026-01-01T08:00:00Z"}) == 202
    assert call_webhook({"item": "POT", "on_hand": 9, "counted_at": "2026-01-03T08:00:00Z"}, b"guess") == 403
    assert call_webhook({"item": "POT" * 100_000}) == 413
    hub.run()

    assert kitchen_page() == ["Pot: 24.00 €, 7 in stock"]
