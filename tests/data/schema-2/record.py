"""Has commit a8f1fa8 write the dumps in this folder. README.md says how to run it."""

import gzip
import json
import os
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import bundlehub
from bundlehub.models.database import close_database, engine
from tests.support import servers
from tests.support.gitserver import GitServer
from tests.support.hub import Hub, wait_for
from tests.support.world import World

HERE = Path(__file__).resolve().parent
NAME = "bhtest_two"
ALL_HELD = {"Urgent", "Bulk", "Piped", "UrgentAtStage", "BulkAtStage", "event"}
COMMANDS = """
    list; list --symfony 7.4; search menus; show acme/FooBundle; show acme/MovedBundle; failures; subscribers;
    stock; stock --total; stock folded --history; stock repeated --history; stock moved --history; prices;
    products; queues --show-kept inventory.bhtest_two.nowhere; status
"""
SENDER = """
import time
from datetime import date
import mine
from bundlehub.actors import night, update, update_bundle
from bundlehub.bundles import updates
from bundlehub.bundles.lanes import open_runs
from bundlehub.clock import now
from bundlehub.models.bundles import identity
from bundlehub.models.bundles.runs import Depth, Run
from bundlehub.models.database import transaction
from bundlehub.remotes.references import parse_reference
from bundlehub.runtime.app import app

def named(*names):
    return [parse_reference(f"acme/{name}Bundle", app.settings) for name in names]

def open_unsent(name, urgent):
    with transaction():
        ids = identity.register(named(name), identity.BY_HAND).ids.values()
        open_runs(Run.among(ids), Depth.NORMAL, urgent=urgent)
"""


def day(number):
    return f"2025-03-{number:02}T08:00:00Z"


def stock(location, message_id=None, **body):
    bundlehub.publish(f"inventory.{NAME}.{location}", body, message_id=message_id)


def quantity(sku):
    row = bundlehub.get_stock(sku).first()
    return row and row.quantity


def snapshot_part(part):
    items = [{"sku": f"part-{part}", "quantity": 10 + part}]
    stock("parts", at=day(5), snapshot=True, part=part, parts=3, items=items)


def order(name, message_id):
    bundlehub.publish(f"orders.{NAME}", {"order": name}, message_id=message_id)


def rows(table):
    return engine().execute_sql(f'SELECT count(*) FROM "{table}"').fetchone()[0]


def bundle(name, field):
    return getattr(bundlehub.get_bundle(f"acme/{name}Bundle"), field, None)


def send(hub, code):
    return hub.python(SENDER + "\n".join(line.strip() for line in code.splitlines())).strip()


def change_the_layout(hub):
    """Leaves a folded movement, a renamed location, and a location that has inherited a price."""
    settings = (HERE / "bundlehub.yml").read_text()
    hub.write("bundlehub.yml", settings.replace("renamed, late", "former"))
    worker = hub.worker(env={"BUNDLEHUB_SWEEP_SECONDS": "0.5", "BUNDLEHUB_MOVEMENT_DAYS": "0.00001"})
    stock("main", sku="folded", quantity=10, at=day(1))
    stock("main", sku="folded", change=-1, id="pick-folded", at=day(2))
    stock("former", sku="moved", quantity=20, at=day(1))
    price = {"sku": "007", "price": "12.50", "currency": "USD", "at": day(1)}
    bundlehub.publish(f"pricing.{NAME}.all", price)
    wait_for(lambda: bundlehub.get_prices().count() == 5)
    wait_for(lambda: any(each["kind"] == "folded" for each in hub.json("stock", "folded", "--history")))
    hub.write("bundlehub.yml", settings)
    hub.run("location", "rename", f"{NAME}.former", f"{NAME}.renamed")
    wait_for(lambda: bundlehub.get_prices(location="late").first())
    worker.stop()


def store_stock(hub):
    stock("main", sku="007", quantity="1.250", at=day(1))
    stock("main", sku="corrected", quantity=4, at=day(1))
    stock("main", sku="corrected", quantity=6, at=day(1))
    stock("main", sku="repeated", quantity=5, at=day(1))
    stock("main", sku="repeated", change=-2, id="pick-repeated", at=day(2))
    stock("main", "count-resent", sku="resent", quantity=30)
    stock("main", sku="resent", change=-2, id="pick-resent")
    stock("main", sku="unreadable", quantity="many")
    stock("parts", at=day(1), snapshot=True, items=[{"sku": f"part-{n}", "quantity": 1} for n in range(4)])
    snapshot_part(1)
    stock("held", at=day(1), items=[{"sku": f"held-{n}", "quantity": 2} for n in range(5)])
    stock("held", at=day(2), snapshot=True, items=[{"sku": "held-0", "quantity": 9}])
    stock("kept", sku="kept", quantity=70, at=day(1))
    stock("nowhere", sku="nowhere", quantity=1, at=day(1))
    bundlehub.publish(f"pricing.{NAME}.main", {"sku": "007", "price": "11.9", "currency": "EUR"})
    product = {"sku": "007", "name": "Café mug", "description": "Holds ½ l", "gtin": "04012345678901"}
    product |= {"images": ["https://example.org/mug.jpg"], "packaging": [{"name": "case", "units": 12}]}
    bundlehub.publish(f"catalog.{NAME}", product | {"at": day(1)})
    order("refused", "order-1")
    wait_for(lambda: rows("bundlehub_failure") == 3 and quantity("resent") == 28)


def store_bundles(hub, world):
    world.github["acme/MissingBundle"].deleted = True
    shutil.rmtree(world.root / "acme/MissingBundle.git")
    names = ("Foo", "Moved", "Gone", "Alone")
    hub.run("add", "acme/Library", *(f"acme/{name}Bundle" for name in names), status=None)
    world.github.rename("acme/MovedBundle", "acme/ArrivedBundle")
    world.github["acme/GoneBundle"].deleted = True
    shutil.rmtree(world.root / "acme/GoneBundle.git")
    hub.run("schedule", "--once", status=None)
    hub.run("add", "acme/MissingBundle", "acme/StageFailedBundle", status=None)
    tokens, world.github.tokens = world.github.tokens, set()
    send(hub, "updates.admit(named('BatchFailed'), 'nightly_list'); mine.greet.send('Ada')")
    wait_for(lambda: bundle("BatchFailed", "last_error"))
    world.github.tokens = tokens


def get_killed(hub, worker):
    """Twice, since only a message that has come back has its starts counted."""

    def held():
        return {path.name.removeprefix("held-") for path in hub.folder.glob("held-*")}

    wait_for(lambda: not rows("bundlehub_event_batch"))
    hub.write("hold", "")
    lost_before = send(hub, "open_unsent('Lost', urgent=True); print(now().isoformat())")
    stock("main", sku="stored", quantity=5, at=day(1))
    bundlehub.publish(f"pricing.{NAME}.main", {"sku": "stored", "price": "3.00", "currency": "USD"})
    bundlehub.publish(f"catalog.{NAME}", {"sku": "stored", "name": "Plate"})
    send(
        hub,
        """updates.add(named("Urgent", "UrgentAtStage", "Hopeless", "LeftBehind"))
        updates.admit(named("Bulk", "BulkAtStage"), "nightly_list")
        (update_bundle.message("acme/PipedBundle") | mine.announce.message()).run()""",
    )
    wait_for(lambda: held() == ALL_HELD and bundle("Hopeless", "score") and bundle("LeftBehind", "score"))
    time.sleep(1)
    worker.kill()

    for path in hub.folder.glob("held-*"):
        path.unlink()
    stock("unacked", sku="unacked", quantity=50)
    stock("unacked", sku="unacked", change=-2, id="pick-unacked")
    order("begun", "order-2")
    worker = hub.worker("holding", threads=12)
    wait_for(lambda: held() >= ALL_HELD - {"event"} | {"unacked", "begun"})
    hub.write("bundlehub.yml", (HERE / "bundlehub.yml").read_text() + "contact: ops@example.org\n")
    wait_for(lambda: rows("bundlehub_alert"))
    worker.kill()
    shutil.copy(HERE / "bundlehub.yml", hub.folder)
    return lost_before


def queue_more(hub, lost_before):
    send(
        hub,
        f"""app.actors["sweep.urgent"].send("{NAME}.pipeline", "{lost_before}")
        update_bundle.send("acme/RequestedBundle", force=True)
        updates.add(named("First", "Second"))
        updates.admit(named("Backlog"), "nightly_list")
        mine.witness.send("acme/AloneBundle")
        night.start_night(date.today())
        night.advance_nights()
        updates.add_to_next_batch(*named("Gathered"), force=False)
        time.sleep(2.5)
        since = now().isoformat()
        open_unsent("FannedOut", urgent=False)
        update.fan_out.send(since)
        update.catch_up.send(time.time() + 16)
        from bundlehub.actors import InventoryBhtestTwoMainWorker
        InventoryBhtestTwoMainWorker.send(dict(sku="sent", quantity=7))""",
    )
    stock("main", sku="corrected", quantity=4, at=day(1))
    stock("main", sku="repeated", change=-2, id="pick-repeated", at=day(2))
    stock("main", "count-resent", sku="resent", quantity=30)
    stock("main", sku="queued", quantity=60)
    stock("main", sku="queued", change=-2, id="pick-queued")
    stock("main", sku="folded", change=-1, id="pick-later", at=day(3))
    stock("parts", sku="late-for-the-snapshot", quantity=3, at="2025-02-01T08:00:00Z")
    snapshot_part(3)
    snapshot_part(2)
    stock("former", sku="moved", change=-2, id="pick-moved", at=day(2))
    stock("kept", sku="kept", change=-1, id="pick-kept", at=day(2))
    stock("nowhere", sku="nowhere", quantity=2, at=day(2))
    price = {"sku": "queued", "price": "0.990", "currency": "USD", "at": day(2)}
    bundlehub.publish(f"pricing.{NAME}.all", price)
    bundlehub.publish(f"catalog.{NAME}", {"sku": "007", "name": "Tea mug", "description": None, "at": day(2)})
    order("queued", "order-3")


def ask(hub):
    commands = {}
    for command in map(str.split, COMMANDS.split(";")):
        commands[" ".join(command)] = hub.json(*command, status=None)
    # The rest of these two depends on the clock or on the broker.
    commands["status"] = {key: commands["status"][key] for key in ("unrouted", "night", "sources", "bundles")}
    for subscriber in commands["subscribers"]:
        del subscriber["served"]
    lists = ("get_stock", "get_totals", "get_prices", "get_products", "find_bundles")
    names = [name for (name,) in engine().execute_sql("SELECT name FROM bundlehub_bundle ORDER BY id")]
    return {
        "commands": commands,
        "lists": {name: [row.as_json() for row in getattr(bundlehub, name)()] for name in lists},
        "bundles": {name: bundlehub.get_bundle(name).as_json() for name in names},
    }


def deliver_events(hub):
    """What the release itself goes on to give the subscriber."""
    (hub.folder / "hold").unlink()
    hub.write("notes", "")
    hub.worker("--queues", f"{NAME}.events")
    wait_for(lambda: not rows("bundlehub_event_batch"))
    return [json.loads(line.removeprefix("event ")) for line in (hub.folder / "notes").open()]


def listed(kind, *columns):
    command = ["rabbitmqctl", "-q", f"list_{kind}", *columns, "--formatter", "json"]
    found = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    for row in found:
        row["arguments"] = {key: value for key, _, value in row.get("arguments", ())}
    return [row for row in found if NAME in row[columns[0]]]


def rabbitmq_names():
    exchanges = listed("exchanges", "name", "type", "durable", "auto_delete", "internal", "arguments")
    queues = listed("queues", "name", "durable", "arguments")
    for each in exchanges:
        each["exchange"], each["exchange_type"] = each.pop("name"), each.pop("type")
    for each in queues:
        each["queue"] = each.pop("name")
    return {"exchanges": exchanges, "queues": queues}


def delete_from_rabbitmq():
    names = rabbitmq_names()
    servers.delete_queues([q["queue"] for q in names["queues"]], [e["exchange"] for e in names["exchanges"]])


def dump_rabbitmq():
    state = rabbitmq_names() | {"messages": []}
    columns = ("destination_kind", "destination_name", "source_name", "routing_key")
    bindings = listed("bindings", "source_name", *columns[:2], "routing_key")
    state["bindings"] = [[each[column] for column in columns] for each in bindings]
    with servers.connect_to_rabbitmq() as connection:
        channel = connection.channel()
        for queue in (each["queue"] for each in state["queues"]):
            while (got := channel.basic_get(queue))[0]:
                method, properties, body = got
                message = {key: getattr(method, key) for key in ("exchange", "routing_key", "redelivered")}
                given = {key: value for key, value in vars(properties).items() if value is not None}
                state["messages"].append(
                    {"queue": queue, **message, "properties": given, "body": body.decode()}
                )
    return json.dumps(state).encode()


def dump_postgresql(url):
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    text = subprocess.run(command, check=True, capture_output=True).stdout
    return re.sub(rb"(?m)^(--( .*)?|\\(un)?restrict .*)\n", b"", text)


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("VACUUM INTO ?", [f"{path}.copy"])
    return Path(f"{path}.copy").read_bytes()


def record(kind, folder, stack):
    (folder / "remote").mkdir()
    world = World(stack.enter_context(GitServer(folder / "remote")))
    runpy.run_path(HERE / "remote.py")["fill"](world)
    settings = {"home": folder / "home", "github_token": world.token, "sweep_seconds": 600, **world.settings}
    if kind == "servers":
        settings["database_url"] = stack.enter_context(servers.new_database())
        settings["broker_url"] = servers.BROKER_URL
        stack.callback(delete_from_rabbitmq)
    os.environ.update({f"BUNDLEHUB_{name.upper()}": str(value) for name, value in settings.items()})
    os.chdir(folder)
    for name in ("mine.py", "holding.py"):
        shutil.copy(HERE / name, folder)
    hub = Hub(folder, NAME, kind == "servers")
    stack.callback(close_database)
    stack.callback(hub.close)

    change_the_layout(hub)
    worker = hub.worker("holding", threads=12)
    store_stock(hub)
    store_bundles(hub, world)
    queue_more(hub, get_killed(hub, worker))

    print("Empty tables:", [table for table in engine().get_tables() if not rows(table)])
    if hub.on_servers:
        files = {
            "postgresql.sql": dump_postgresql(settings["database_url"]),
            "rabbitmq.json": dump_rabbitmq(),
        }
    else:
        files = {
            name: dump_sqlite(folder / "home" / name) for name in ("bundlehub.sqlite3", "broker.sqlite3")
        }
    answers = ask(hub) | {"events": deliver_events(hub)}
    files[f"answers-{kind}.json"] = json.dumps(answers, default=str, indent=1).encode()
    stand_ins = {world.git.host: "127.0.0.1:00000"}
    if hub.on_servers:
        stand_ins |= {
            engine().place(): "(the server)",
            settings["database_url"].split("/")[-1]: "(the database)",
        }
    for name, data in files.items():
        for real, neutral in stand_ins.items():
            data = data.replace(real.encode(), neutral.encode())
        (HERE / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as cleanup:
        record(sys.argv[1], Path(temporary), cleanup)
