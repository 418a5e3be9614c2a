import ast
import re
import shutil
from pathlib import Path

import pytest
import requests

import bundlehub
from tests.support.hub import wait_for
from tests.support.servers import embedded_only
from tests.support.users import redis_namespace, run_pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"

pytestmark = embedded_only


@pytest.mark.parametrize("example", ["shop", "policy"])
def test_an_example_uses_only_public_names_and_passes_its_own_tests(hub, example):
    shutil.copytree(EXAMPLES / example, hub.folder, dirs_exist_ok=True)
    source = (hub.folder / f"{example}.py").read_text()
    used = {
        node.attr
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "bundlehub"
    }

    assert used and used <= set(bundlehub.__all__)
    assert not re.search(r"from bundlehub|import bundlehub\.", source)
    assert " passed in " in run_pytest(hub)


def test_the_shop_hides_what_sells_out_with_a_worker_on_its_own_redis(hub):
    shutil.copytree(EXAMPLES / "shop", hub.folder, dirs_exist_ok=True)
    with redis_namespace(hub.namespace) as url:
        theirs = {"SHOP_REDIS_URL": url, "SHOP_NAMESPACE": hub.namespace}
        site = hub.start("-m", "uvicorn", "shop:app", "--port", "0", env=theirs)
        worker = hub.start("-m", "dramatiq", "shop", "--processes", "1", "--threads", "2", env=theirs)
        hub.worker()
        wait_for(lambda: "Worker process is ready" in worker.log)
        address = wait_for(lambda: re.search(r"running on (\S+)", site.log))[1]

        bundlehub.publish("inventory.san_jose.wh_1", {"sku": "MUG", "quantity": 2})
        wait_for(lambda: requests.get(f"{address}/articles").json() == {"MUG": "2"})
        assert requests.get(f"{address}/articles/MUG").json()[0]["location"] == "wh_1"
        bundlehub.publish("inventory.san_jose.wh_1", {"sku": "MUG", "change": -2, "id": "order-1"})
        wait_for(lambda: "Enamel mug has sold out" in worker.log)
        assert requests.get(f"{address}/articles/MUG").status_code == 404
        hub.close()


def test_the_policy_works_from_the_command_line(hub, world):
    shutil.copytree(EXAMPLES / "policy", hub.folder, dirs_exist_ok=True)
    world.bundle(facts={"archived": True})

    assert "review acme/FooBundle: its score is" in hub.run("add", "acme/FooBundle").stderr
    assert "does not say how to report a vulnerability" in hub.run("show", "acme/FooBundle").stdout

    (hub.folder / "bundlehub.yml").unlink()
    assert "name policy under `modules`" in hub.run("update", "acme/FooBundle", status=1).stderr


def test_the_python_reference_lists_every_public_name(database):
    page = "".join(path.read_text() for path in ROOT.glob("docs/*/reference/python.md"))
    errors = [
        name
        for name, each in vars(bundlehub.errors).items()
        if getattr(each, "__module__", "") == "bundlehub.errors"
    ]

    assert [name for name in (*bundlehub.__all__, *errors) if not re.search(f"`@?{name}[`(]", page)] == []
    assert set(bundlehub.__all__) <= set(re.findall(r"\.\. auto\w+:: bundlehub\.(\w+)[(\n]", page))
