"""Past a limit, that bundle or message is refused with its reason, and the rest go on."""

import json
import sys

import pytest

from bundlehub.models.queues.failures import Failure
from bundlehub.settings import MB, Limits
from tests.support.hub import wait_for
from tests.support.warehouse import Warehouse

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA covers all memory only on Linux")

DEFAULT = Limits()
# The memory is less than the largest pack. Threads' stacks count towards it, so they are kept small.
CAPPED = f"""
import os, resource, sys
for limit, most in (("DATA", {250 * MB}), ("STACK", {2 * MB}), ("CPU", 120)):
    resource.setrlimit(getattr(resource, "RLIMIT_" + limit), (most, most))
os.execv(sys.executable, [sys.executable, "-m", "dramatiq", *sys.argv[1:], "-p", "1", "-t", "4"])
"""


def start_capped_worker(hub, *modules):
    worker = hub.start("-c", CAPPED, "bundlehub.actors", *modules)
    wait_for(lambda: "Worker process is ready" in worker.log)
    return worker


def commit_readme_of(repo, size, scratch):
    """Stored and sent without compression, which is what makes it quick."""
    repo.git("config", "core.compression", "0")
    scratch.mkdir()
    with (scratch / "README.md").open("wb") as file:
        file.truncate(size)
    in_scratch = ("--work-tree", scratch, "-c", "user.name=Example", "-c", "user.email=e@example.org")
    repo.git(*in_scratch, "read-tree", "HEAD")
    repo.git(*in_scratch, "add", "README.md")
    repo.git(*in_scratch, "commit", "-m", "Grow")


def nested(levels):
    return "[" * levels + "]" * levels


def listed(hub):
    return sorted(bundle["name"] for bundle in hub.json("list"))


def test_what_is_past_a_default_limit_is_refused_and_the_rest_go_on(hub, world, tmp_path):
    big_pack = world.bundle("acme/PackBundle")
    commit_readme_of(big_pack, (DEFAULT.pack_mb + 1) * MB, tmp_path / "scratch")
    world.bundle("acme/FileBundle", files={"README.md": "x" * (DEFAULT.file_mb * MB + 1)})
    world.bundle("acme/JustFitsBundle", files={"README.md": "x" * (DEFAULT.file_mb * MB)})
    tagged = world.bundle("acme/TagsBundle", tags=())
    refs = (f"{tagged.head} refs/tags/v1.0.{number}\n" for number in range(DEFAULT.tags + 1))
    (tagged.path / "packed-refs").write_text("".join(refs))
    world.bundle("acme/DeepBundle", files={"composer.json": f'{{"extra": {nested(500_000)}}}'})
    world.bundle("acme/FooBundle")
    warehouse = Warehouse(hub)
    warehouse.configure("wh_1", builders={"inventory": {"per": "location", "ignore": ["more"]}})
    worker = start_capped_worker(hub)

    names = [f"acme/{name}Bundle" for name in ("Pack", "File", "JustFits", "Tags", "Deep", "Foo")]
    hub.run("add", *names, "--no-wait")
    large = json.dumps({"sku": "large", "quantity": 1}).encode().ljust(DEFAULT.message_kb * 1024 + 1)
    deep = f'{{"sku": "deep", "quantity": 1, "more": {nested(DEFAULT.json_depth)}}}'.encode()
    fitting = [large[:-1].replace(b"large", b"roomy"), deep.replace(b"[]", b"").replace(b"deep", b"flat")]
    warehouse.send(warehouse.key(), large, deep, *fitting)
    hub.wait_until_idle()

    assert warehouse.drain() == {"roomy": 1, "flat": 1}
    assert listed(hub) == ["acme/FooBundle", "acme/JustFitsBundle"]
    reasons = {bytes(failure.body): failure.reason for failure in Failure.select()}
    limits = {large: "message_kb", deep: "json_depth", b"acme/PackBundle": "pack_mb"}
    limits |= {b"acme/FileBundle": "file_mb", b"acme/TagsBundle": "tags", b"acme/DeepBundle": "json_depth"}
    assert reasons.keys() == limits.keys()
    for body, limit in limits.items():
        assert f"limits.{limit}" in reasons[body]
    assert worker.popen.poll() is None and "MemoryError" not in worker.log


@pytest.mark.slow
def test_a_stage_past_its_time_is_set_aside_and_the_rest_go_on(hub, world, configure):
    configure(limits_stage_seconds=15)
    for name in ("Slow", "Endless", "Foo"):
        world.bundle(f"acme/{name}Bundle")
    world.git.slow_seconds = 6  # For each request, and so never long enough to count as silence.
    world.git.fault = lambda request: "slow" if "SlowBundle" in request.path else None
    code = """
        import time
        from bundlehub import stage

        @stage(after="history")
        def ponder(bundle):
            while bundle.name == "acme/EndlessBundle":
                time.sleep(0.05)
    """
    hub.write("mine.py", code)
    start_capped_worker(hub, "mine")

    hub.run("add", "acme/SlowBundle", "acme/EndlessBundle", "acme/FooBundle", "--no-wait")
    hub.wait_until_idle()

    assert sorted(failure.reason for failure in Failure.select()) == [
        "acme/EndlessBundle: ponder: it ran past its time limit (limits.stage_seconds)",
        "acme/SlowBundle: clone: it ran past its time limit (limits.stage_seconds)",
    ]
    assert listed(hub) == ["acme/EndlessBundle", "acme/FooBundle"]
