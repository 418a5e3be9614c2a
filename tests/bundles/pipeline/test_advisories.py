import json
import time

import pytest

import bundlehub
from bundlehub.models.bundles.advisories import Advisory
from bundlehub.models.queues.events import EventBatch, Subscription
from tests.support.repos import days_ago
from tests.support.servers import embedded_only

PACKAGE = "acme/foo-bundle"


def test_an_advisory_is_shown_told_once_and_costs_points_while_it_is_open(served, world):
    repo = world.bundle()
    world.list_on_packagist(PACKAGE, "acme/FooBundle")
    world.packagist.advise(
        PACKAGE, "PKSA-1", "<1.1", updated=time.time() - 9999, reportedAt="2020-01-01 00:00:00"
    )
    served.run("add", "acme/FooBundle")
    served.run("discover", "--source", "packagist")
    clean = served.json("show", PACKAGE)["score"]
    Subscription.create(subscriber="test", events="bundle.advisory")

    world.packagist.advise(PACKAGE, "PKSA-2", ">=1,<1.2", cve="CVE-2026-2")
    for _ in range(2):
        served.run("discover", "--source", "packagist")

    shown = served.json("show", PACKAGE)
    assert [(each["id"], each["open"]) for each in shown["advisories"]] == [
        ("PKSA-2", True),
        ("PKSA-1", False),
    ]
    assert (
        shown["score"] < clean and "CVE-2026-2 is open against v1.1.0" in shown["score_details"][0]["reason"]
    )
    assert "CVE-2026-2" in served.run("show", PACKAGE).stdout.partition("Advisory")[2]
    events = [event["data"] for batch in EventBatch.select() for event in json.loads(bytes(batch.events))]
    assert events == [
        {"name": "acme/FooBundle", "public": shown["public"], "advisory": shown["advisories"][0]}
    ]
    asked = [
        int(each.args["updatedSince"]) for each in world.packagist.requests if "updatedSince" in each.args
    ]
    assert asked[0] == 0 and asked[-1] > time.time() - 9999

    repo.tag("v1.2.0")
    served.run("update", "acme/FooBundle")
    assert served.json("show", PACKAGE)["score"] >= clean


@embedded_only
def test_a_withdrawn_advisory_goes_within_a_week_and_dependents_count(hub, world):
    world.bundle()
    world.list_on_packagist(PACKAGE, "acme/FooBundle", dependents=120)
    world.packagist.advise(PACKAGE, "PKSA-1", "*")
    world.packagist.advise("other/library", "PKSA-2", "*")
    hub.run("discover", "--source", "packagist")
    before = hub.json("show", PACKAGE)
    assert (len(before["advisories"]), before["dependents"]) == (1, 120)

    del world.packagist.advisories[PACKAGE]
    Advisory.update(fetched_at=days_ago(8)).execute()
    hub.run("discover", "--source", "packagist")
    after = hub.json("show", PACKAGE)
    assert after["advisories"] == [] and after["score"] > before["score"]


@embedded_only
@pytest.mark.parametrize("arguments", [("acme/FooBundle", "--force"), ("--all",)])
def test_an_update_takes_up_what_packagist_says_and_reports_its_outage(hub, world, arguments):
    world.bundle()
    world.bundle("acme/OtherBundle")
    hub.run("add", "acme/FooBundle")
    world.list_on_packagist(PACKAGE, "acme/FooBundle", abandoned="acme/new-bundle")
    world.list_on_packagist("acme/other-bundle", "acme/OtherBundle")
    world.packagist.advise(PACKAGE, "PKSA-1", "*")

    hub.run("update", *arguments)

    (shown,) = map(bundlehub.get_bundle, (each.name for each in bundlehub.find_bundles()))
    assert (shown.status, shown.replacement, len(shown.advisories)) == ("abandoned", "acme/new-bundle", 1)
    world.packagist.script(*[503] * 9)
    assert "Packagist" in hub.run("update", *arguments, status=1).stderr
