import ast
import hmac
import os
import re
import shutil
from pathlib import Path

import pytest
import requests

import bundlehub
from tests.faults.servers import free_port
from tests.support.hub import wait_for
from tests.support.servers import embedded_only
from tests.support.shelves import put
from tests.support.users import run_pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


@embedded_only
@pytest.mark.parametrize("example", ["shop", "policy"])
def test_an_example_uses_only_public_names_and_passes_its_own_tests(hub, example):
    shutil.copytree(EXAMPLES / example, hub.folder, dirs_exist_ok=True)
    sources = [path.read_text() for path in (EXAMPLES / example).rglob("*.py")]
    used = {
        node.attr
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "bundlehub"
    }

    assert used and used <= set(bundlehub.__all__)
    assert not re.search(r"from bundlehub(?!\.errors )|import bundlehub\.", "".join(sources))
    assert " passed in " in run_pytest(hub)


def test_the_shop_runs_with_a_worker_and_replays_the_catalog_that_is_older_than_it(hub, monkeypatch):
    monkeypatch.delenv("BUNDLEHUB_BROKER_URL", raising=False)  # As in its README, only the database varies.
    url = os.environ.get("BUNDLEHUB_DATABASE_URL", f"sqlite:///{hub.folder}/shop.sqlite3")
    for name in ("DATABASE_URL", "BUNDLEHUB_DATABASE_URL"):
        monkeypatch.setenv(name, url)
    monkeypatch.setenv("VENDOR_SECRET", "secret")
    hub.write_settings(channels=["web"])
    put("catalog.web", {"sku": "POT", "name": "Tea pot", "brand": "Nordhaus"})
    put("catalog.web", {"sku": "PAN", "name": "Iron pan"})

    shutil.copytree(EXAMPLES / "shop", hub.folder, dirs_exist_ok=True)
    hub.python("""
        import shop.bundlehub_setup
        from django.core.management import call_command
        call_command("migrate")
        call_command("makemigrations", "--check")
        call_command("loaddata", "articles")
    """)
    address = f"127.0.0.1:{free_port()}"
    site = hub.start("manage.py", "runserver", "--noreload", address, env={"PYTHONUNBUFFERED": "1"})
    hub.run("publish", "pricing.berlin.all", "--file", "erp/prices.csv")
    hub.run("publish", "inventory.berlin.wh_1", "--file", "erp/stock.csv")
    hub.worker()
    wait_for(lambda: "Starting development server" in site.log)
    count = b'{"item": "POT", "on_hand": 7, "counted_at": "2026-01-02T08:00:00Z"}'
    signed = {"X-Signature": hmac.new(b"secret", count, "sha256").hexdigest()}
    assert requests.post(f"http://{address}/webhooks/vendor", count, headers=signed).status_code == 202

    page = ["Iron pan: 9.90 €, 2 in stock", "Tea pot by Nordhaus: 24.00 €, 7 in stock"]
    wait_for(
        lambda: re.findall("<li>(.*)</li>", requests.get(f"http://{address}/berlin/kitchen/").text) == page
    )
    found = {"results": [{"sku": "POT", "name": "Tea pot"}]}
    wait_for(lambda: requests.get(f"http://{address}/search?q=tea").json() == found)


@embedded_only
def test_the_policy_works_from_the_command_line(hub, world):
    shutil.copytree(EXAMPLES / "policy", hub.folder, dirs_exist_ok=True)
    world.bundle(facts={"archived": True})

    assert "review acme/FooBundle: its score is" in hub.run("add", "acme/FooBundle").stderr
    assert "does not say how to report a vulnerability" in hub.run("show", "acme/FooBundle").stdout

    (hub.folder / "bundlehub.yml").unlink()
    assert "name policy under `modules`" in hub.run("update", "acme/FooBundle", status=1).stderr


@embedded_only
def test_the_python_reference_lists_every_public_name(database):
    page = "".join(path.read_text() for path in ROOT.glob("docs/*/reference/python.md"))
    errors = [
        name
        for name, each in vars(bundlehub.errors).items()
        if getattr(each, "__module__", "") == "bundlehub.errors"
    ]

    assert [name for name in (*bundlehub.__all__, *errors) if not re.search(f"`@?{name}[`(]", page)] == []
    assert set(bundlehub.__all__) <= set(re.findall(r"\.\. auto\w+:: bundlehub\.(\w+)[(\n]", page))
