"""Has release 0.4.0 write the dumps in this folder. README.md says how to run it."""

import gzip
import importlib
import json
import os
import re
import runpy
import shutil
import sys
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import bundlehub
from bundlehub.models.database import close_database, engine
from bundlehub.models.queues.failures import Failure
from tests.support import servers
from tests.support.gitserver import GitServer
from tests.support.hub import Hub, wait_for
from tests.support.world import World

HERE = Path(__file__).resolve().parent
NAME = "bhtest_three"
OWNERS = "bundlehub.owners"

# The earlier recorder knows how to dump each database and broker.
earlier = importlib.import_module("tests.data.schema-2.record")
earlier.NAME = NAME
day, rows, stock = earlier.day, earlier.rows, earlier.stock

COMMANDS = """
    search menus; show acme/OldMenuBundle; apps; apps --using other/tool; failures; subscribers;
    stock resent --history; prices --all; prices --at 2025-03-11;
    prices --at 2025-04-01 --quantity 12 --price-list gold; queues --show-kept inventory.bhtest_three.nowhere
"""
LISTS = ("get_stock", "get_totals", "get_products", "find_bundles", "find_applications")
VIEWS = ("bundlehub_current_stock", "bundlehub_current_prices", "bundlehub_current_products", "offers")
OFFERS = """CREATE VIEW offers AS SELECT sku, location, quantity, price
    FROM bundlehub_current_prices JOIN bundlehub_current_stock USING (sku, city, location)"""
BY_MEANING = "sign in with google"
SENDER = """
from mine import audit, releases
from bundlehub.actors import clone, contents, history, metadata, score, search, update, update_bundle
"""


def send(hub, code):
    hub.python(SENDER + "\n".join(line.strip() for line in code.splitlines()))


def price(sku, amount, place="main", **terms):
    body = {"sku": sku, "price": amount, "currency": "EUR", "at": day(1), **terms}
    bundlehub.publish(f"pricing.{NAME}.{place}", body)


def product(sku, at, **fields):
    bundlehub.publish(f"catalog.{NAME}", {"sku": sku, "at": at, **fields})


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def store_stock(hub):
    price("007", "12.50", "all")
    price("007", "9.90", "all", valid_from="2025-03-10", valid_to="2025-03-16")
    price("007", "14.00", valid_from="2090-01-01")
    price("007", "11.00", min_quantity=10)
    price("007", "8.50", price_list="gold", min_quantity=12)
    price("ended", "5.00")
    price("ended", None, at=day(3))
    product("007", day(1), name="Café mug", gtin="04012345678901")
    product("deleted", day(1), name="Plate")
    product("deleted", day(3), deleted=True)
    stock("main", sku="007", quantity="1.250", at=day(1))
    stock("main", "first", sku="corrected", quantity=4, at=day(1))
    stock("main", "second", sku="corrected", quantity=6, at=day(1))
    stock("main", sku="undeclared", quantity=1, shelf="top")
    stock("nowhere", sku="nowhere", quantity=1, at=day(1))
    stock("main", "count-resent", sku="resent", quantity=30)
    stock("main", sku="resent", change=-2, id="pick-resent")
    stock("parts", sku="part-0", quantity=1)
    stock("parts", snapshot="undated", part=1, parts=2, items=[{"sku": "part-1", "quantity": 11}])
    wait_for(lambda: earlier.quantity("resent") == 28 and rows("bundlehub_part"), 15)
    engine().execute_sql(OFFERS)
    hub.python("from bundlehub.actors import locations; locations.notice_silence()")


def store_bundles(hub):
    hub.run("add", "acme/LoginBundle", "acme/suite")
    hub.run("apps", "add", "acme/shop", "acme/broken", status=None)
    hub.run("schedule", "--once")
    send(hub, "(releases.message('acme/FailingBundle') | audit.message() | score.message()).run()")
    wait_for(lambda: rows("bundlehub_failure") == 2, 15)
    hub.wait_until_idle()


def get_killed(hub, worker):
    wait_for(lambda: not rows("bundlehub_event_batch"))
    price("begins", "3.00", valid_from=(begins := in_seconds(15)))
    wait_for(lambda: bundlehub.get_prices("begins", at=begins).first())
    hub.write("hold", "")
    hub.run("subscribers", "--replay", "mirror")
    bundlehub.publish(f"inventory.{NAME}.adapted", b"adapted;40", sender="erp")
    send(
        hub,
        """update_bundle.send("acme/kit")
        (contents.message("acme/HalfwayBundle") | audit.message() | score.message()).run()""",
    )
    for kind in ("mirror", "adapter", "stage", "audit"):
        wait_for((hub.folder / f"held-{kind}").exists, 20)
    worker.kill()
    assert in_seconds(0) < begins, "the price was to begin while no worker ran"
    (hub.folder / "hold").unlink()
    wait_for(lambda: in_seconds(0) > begins)


def queue_more(hub):
    send(
        hub,
        """score("acme/CalledBundle")
        chain = clone.message("acme/ChainedBundle") | metadata.message() | contents.message()
        chain |= history.message()
        (chain | audit.message() | score.message() | search.embed_for_search.message()).run()
        (clone.message("acme/MenuBundle") | releases.message()).run()
        (update_bundle.message("acme/RequestedBundle") | history.message() | audit.message()).run()
        releases.send("acme/suite:src/Map")
        update.check_applications.send()
        search.catch_up_on_embeddings.send(4e9)""",
    )
    hub.run("update", "acme/LoginBundle", "--stage", "releases", "--no-wait")
    hub.run("apps", "add", "acme/blog", "--no-wait")
    stock("main", "first", sku="corrected", quantity=4, at=day(1))
    stock("main", "count-resent", sku="resent", quantity=30)
    stock("adapted", sku="adapted", change=-2, id="pick-adapted")
    stock("parts", snapshot="undated", part=2, parts=2, items=[{"sku": "part-2", "quantity": 12}])
    bundlehub.publish(f"inventory.{NAME}.quiet", {"article": {"code": "till"}, "quantity": 7}, sender="till")
    price("ended", "6.00", at=day(2))
    price("007", "7.50", "all", price_list="gold", min_quantity=100, valid_from="2025-03-20")
    product("deleted", day(2), name="Late plate")
    product("queued", day(2), name="Bowl")


def ask(hub):
    words_alone = {"BUNDLEHUB_SEARCH_MODEL": "none"}
    commands = {
        " ".join(command): hub.json(*command, status=None, env=words_alone)
        for command in map(str.split, COMMANDS.split(";"))
    }
    for subscriber in commands["subscribers"]:
        del subscriber["served"]  # It depends on the clock.
    names = [name for (name,) in engine().execute_sql("SELECT name FROM bundlehub_bundle ORDER BY id")]
    views = {}
    for view in VIEWS:
        cursor = engine().execute_sql(f"SELECT * FROM {view} ORDER BY 1, 2, 3")
        views[view] = [dict(zip([c[0] for c in cursor.description], row, strict=True)) for row in cursor]
    return {
        "commands": commands,
        "lists": {name: [row.as_json() for row in getattr(bundlehub, name)()] for name in LISTS},
        "bundles": {name: bundlehub.get_bundle(name).as_json() for name in names},
        "views": views,
        "by_meaning": {BY_MEANING: [bundle.name for bundle in bundlehub.find_bundles(BY_MEANING)]},
        "unfinished_event": json.loads(re.findall(r"(?m)^mirror (.*)", Path("notes").read_text())[-1]),
    }


def dump_rabbitmq():
    """The claims on our queues are bindings between two exchanges that a whole virtual host shares."""
    state = json.loads(earlier.dump_rabbitmq())
    for each in earlier.listed("bindings", "routing_key", "source_name", "destination_name"):
        if each["source_name"] == OWNERS:
            state["bindings"].append(["exchange", each["destination_name"], OWNERS, each["routing_key"]])
    earlier.NAME = OWNERS
    try:
        state["shared_exchanges"] = earlier.rabbitmq_names()["exchanges"]
    finally:
        earlier.NAME = NAME
    return json.dumps(state).encode()


def record(kind, folder, stack):
    (folder / "remote").mkdir()
    world = World(stack.enter_context(GitServer(folder / "remote")))
    runpy.run_path(HERE / "remote.py")["fill"](world)
    settings = {"home": folder / "home", "github_token": world.token, **world.settings}
    settings |= {"sweep_seconds": 600, "movement_days": 20 * 365}
    if kind == "servers":
        settings["database_url"] = stack.enter_context(servers.new_database())
        settings["broker_url"] = servers.BROKER_URL
        stack.callback(earlier.delete_from_rabbitmq)
    os.environ.update({f"BUNDLEHUB_{name.upper()}": str(value) for name, value in settings.items()})
    os.chdir(folder)
    for name in ("bundlehub.yml", "mine.py"):
        shutil.copy(HERE / name, folder)
    hub = Hub(folder, NAME, kind == "servers")
    stack.callback(close_database)
    stack.callback(hub.close)

    worker = hub.worker(threads=8)
    store_stock(hub)
    store_bundles(hub)
    get_killed(hub, worker)
    queue_more(hub)
    for failure in list(Failure.select().where(Failure.traceback.is_null(False))):
        failure.traceback = re.sub(r'File "[^"]*/', 'File "', failure.traceback)
        failure.save()

    print("Empty tables:", [table for table in engine().get_tables() if not rows(table)])
    stand_ins = {world.git.host: "127.0.0.1:00000"}
    if hub.on_servers:
        url = settings["database_url"]
        files = {"postgresql.sql": earlier.dump_postgresql(url), "rabbitmq.json": dump_rabbitmq()}
        stand_ins |= {engine().place(): "(the server)", url.split("/")[-1]: "(the database)"}
    else:
        names = ("bundlehub.sqlite3", "broker.sqlite3")
        files = {name: earlier.dump_sqlite(folder / "home" / name) for name in names}
    files[f"answers-{kind}.json"] = json.dumps(ask(hub), default=str, indent=1).encode()
    for name, data in files.items():
        for real, neutral in stand_ins.items():
            data = data.replace(real.encode(), neutral.encode())
        (HERE / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as cleanup:
        record(sys.argv[1], Path(temporary), cleanup)
