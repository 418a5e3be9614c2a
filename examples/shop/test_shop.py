"""Run `pytest` in this folder. It needs neither Redis nor a worker."""

import shop


def test_an_article_is_hidden_only_while_no_warehouse_has_it(
    bundlehub_sandbox, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    hub = bundlehub_sandbox
    hub.publish("inventory.san_jose.wh_1", {"sku": "MUG", "quantity": 2})
    hub.publish("inventory.san_jose.wh_2", {"sku": "MUG", "quantity": 1})

    hub.publish("inventory.san_jose.wh_1", {"sku": "MUG", "change": -2, "id": "order-1"})
    assert shop.articles() == {"MUG": 1}
    assert [row.location for row in shop.availability("MUG")] == ["wh_2"]

    hub.publish("inventory.san_jose.wh_2", {"sku": "MUG", "change": -1, "id": "order-2"})
    assert shop.articles() == {}
    assert capsys.readouterr().out == "Enamel mug has sold out\n"

    hub.publish("inventory.san_jose.wh_1", {"sku": "MUG", "change": 10, "id": "delivery-1"})
    assert shop.articles() == {"MUG": 10}

    hub.publish("inventory.san_jose.wh_2", {"sku": "MUG", "quantity": 1})
    hub.publish("inventory.san_jose.wh_2", {"sku": "MUG", "change": -12, "id": "order-3"})
    assert shop.articles() == {"MUG": 10}  # One warehouse's shortage takes nothing from the other's shelf.
