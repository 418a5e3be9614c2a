import json

from bundlehub.cli.demo import stock as demo
from tests.support.hub import Hub, wait_for


def test_files_and_single_updates_show_in_the_reports(hub, warehouse):
    warehouse.configure("wh_1", channels=[warehouse.channel])
    assert [row["bindings"] for row in hub.json("queues")][0] == [warehouse.key()]
    hub.write("stock.csv", "SKU;Quantity\n007;0,10\n")
    hub.write("bad.csv", "SKU;Quantity\nA;1\nB;\n")
    assert hub.json("publish", warehouse.key(), "--file", "stock.csv")["published"] == 1
    assert "bad.csv: line 3" in hub.run("publish", warehouse.key(), "--file", "bad.csv", status=1).stderr
    assert 'lacks "sku"' in hub.run("publish", warehouse.key(), "{}", status=1).stderr
    hub.run("publish", f"catalog.{warehouse.channel}", json.dumps({"sku": "007", "name": "Mug\x1b[2J\x9b"}))
    hub.worker()

    (row,) = wait_for(lambda: hub.json("stock"))
    assert (row["sku"], row["city"], row["location"], row["quantity"]) == ("007", warehouse.city, "wh_1", 0.1)
    assert wait_for(lambda: hub.json("products", "007"))[0]["name"] == "Mug\x1b[2J\x9b"
    assert hub.run("products", "--json").stdout.isascii()
    assert "Mug [2J" in hub.run("products").stdout
    assert hub.run("prices").stdout == "No prices.\n"


def test_publish_names_the_columns_it_ignores_and_a_missing_worker(hub, warehouse):
    warehouse.configure("wh_1")
    hub.write("stock.csv", "sku,quantity,note\nA,0.0000001,B2\n")
    notes = hub.run("publish", warehouse.key(), "--file", "stock.csv").stderr
    assert "Ignoring note;" in notes and f"No worker serves {warehouse.key()}" in notes
    hub.worker()
    warehouse.drain()
    assert " 0.0000001 " in hub.run("stock", "A").stdout
    assert hub.run("publish", warehouse.key(), '{"sku": "A", "quantity": 1}').stderr == ""


def test_python_may_publish_json_text(hub, warehouse):
    warehouse.configure("wh_1")
    hub.python(f"""
        import json, bundlehub
        bundlehub.publish("{warehouse.key()}", json.dumps(dict(sku="A", quantity=3)))
    """)
    hub.worker()
    assert warehouse.drain() == {"A": 3}


def test_kept_messages_are_listed_and_can_be_dropped(hub, warehouse):
    warehouse.configure("wh_1")
    hub.worker()
    warehouse.send("inventory.typo", {"sku": "A", "quantity": 1})
    wait_for(lambda: "1 for inventory.typo" in hub.run("queues").stderr)
    assert hub.run("queues", "--drop-kept", "inventory.typo").stderr == "Dropped 1 kept for inventory.typo.\n"


def test_the_demo_ends_with_the_same_stock_whatever_the_order(tmp_path):
    hub = Hub(tmp_path, "bundlehub", on_servers=False)
    hub.write_settings(**demo.SETTINGS)
    script = """
        from bundlehub.actors import app
        from bundlehub.cli.demo import stock
        with app.local_worker():
            print(*(row["quantity"] for row in stock.run()))
    """
    assert hub.python(script) == "40 5 10 30\n"
