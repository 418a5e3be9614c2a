"""`bundles: false`."""

import json
import re

import pytest
from openapi_spec_validator import validate

import bundlehub
from bundlehub.errors import SettingsError
from bundlehub.models.queues.failures import Failure
from bundlehub.web import create_app
from tests.support.hub import wait_for
from tests.support.servers import embedded_only

OF_BUNDLES = re.compile(r"bundle(?!hub)|github|packagist|symfony|night|quota", re.IGNORECASE)
LOCATIONS = {"lyon": ["a"]}


@embedded_only
def test_a_worker_keeps_stock_without_the_queues_or_libraries_of_bundles(hub):
    hub.write_settings(bundles=False, locations=LOCATIONS, modules=["watch"])
    hub.write(
        "watch.py",
        """
        import json, sys, bundlehub, dramatiq
        @bundlehub.on("stock.changed")
        def tell(event):
            loaded = sorted({"dulwich", "github", "numpy", "pysat"} & sys.modules.keys())
            print("seen", json.dumps([loaded, sorted(dramatiq.get_broker().get_declared_queues())]), "end")
        """,
    )
    hub.fresh = True
    worker = hub.worker(env={"PYTHONUNBUFFERED": "1"})
    hub.fresh = False

    hub.run("publish", "inventory.lyon.a", '{"sku": "A", "quantity": 3}')

    loaded, queues = json.loads(wait_for(lambda: re.search("seen (.*) end", worker.log))[1])
    assert loaded == []
    assert [name for name in queues if name.startswith(hub.namespace)] == [f"{hub.namespace}.events"]
    for command in (["status", "--json"], ["status"], ["metrics"], ["doctor"], ["--help"], ["backup", "b"]):
        assert not OF_BUNDLES.search(hub.run(*command).stdout.replace(str(hub.folder), ""))
    assert "`bundles: false`" in hub.run("add", "a/b", status=2).stderr
    Failure.record(key="x", kind="source", queue="discovery", reason="old", body=b"github")
    assert "`bundles: false`" in hub.run("failures", "retry", status=1).stderr


@embedded_only
def test_the_sandbox_and_the_operators_overview_work_and_bundle_actors_are_refused(hub):
    hub.write_settings(bundles=False, locations=LOCATIONS)
    code = """
        import pathlib, bundlehub, bundlehub.testing, bundlehub.web
        for statement in ("from bundlehub.actors import update_bundle", "import bundlehub.schedule"):
            try:
                exec(statement)
            except bundlehub.errors.SettingsError as error:
                print(error)
        with bundlehub.testing.sandbox(pathlib.Path("box").absolute()) as box:
            box.publish("inventory.lyon.a", {"sku": "A", "quantity": 3})
            assert bundlehub.get_stock("A").first().quantity == 3
        print(bundlehub.web.create_app(lambda request: True).test_client().get("/operations").text)
    """
    first, second, page = hub.python(code).split("\n", 2)

    assert "`bundles: false`" in first and "`bundles: false`" in second
    assert "Stock by location" in page and not OF_BUNDLES.search(page)


@embedded_only
def test_the_site_imports_nothing_of_the_bundle_index(hub):
    hub.write_settings(bundles=False, locations=LOCATIONS)
    hub.fresh = True
    code = """
        import sys, bundlehub.web
        bundlehub.web.create_app()
        print([name for name in sys.modules if {"bundles", "scoring"} & set(name.split("."))])
    """
    assert hub.python(code) == "[]\n"


def test_the_site_and_its_api_speak_only_of_stock(configure):
    configure(bundles="false", web_operator_password="long-secret")
    client = create_app().test_client()

    pages = {"/": 200, "/sign-in": 200, "/api/openapi.json": 200}
    pages |= dict.fromkeys(("/search", "/add", "/api/bundles", "/feed.atom"), 404)
    for path, status in pages.items():
        answer = client.get(path)
        assert (answer.status_code, OF_BUNDLES.findall(answer.text)) == (status, []), path
    validate(client.get("/api/openapi.json").json)


@pytest.mark.parametrize("name", ["index", "stage", "source", "rule", "get_bundle", "find_bundles"])
def test_a_name_of_the_bundle_half_says_which_setting_turns_it_off(configure, name):
    configure(bundles="false")
    with pytest.raises(SettingsError, match=r"`bundles: false` turns off \(BUNDLEHUB_BUNDLES\)"):
        getattr(bundlehub, name)
