import threading
from datetime import timedelta

from bundlehub.clock import now
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.git_data import KnownRefs
from bundlehub.models.bundles.runs import Run
from tests.support.hub import wait_for
from tests.support.repos import make_bundle
from tests.support.servers import embedded_only


def make_bundles(world, count):
    return {f"acme/N{n}Bundle": world.bundle(f"acme/N{n}Bundle", tags=("v1.0.0",)) for n in range(count)}


def asked_of_git(world):
    return {"/".join(request.path.split("/")[1:3]).removesuffix(".git") for request in world.git.requests}


def api_requests(world):
    return world.github.counts["core"] + world.github.counts["graphql"]


def test_only_changed_bundles_cost_anything_and_all_get_new_stars(hub, world, configure):
    configure(github_token=world.token)
    repos = make_bundles(world, 60)
    hub.worker()
    assert hub.json("schedule", "--once")["new"] == 60
    assert api_requests(world) == 2
    before = hub.json("show", "acme/N9Bundle")["score"]
    # None of these moves pushedAt.
    head = repos["acme/N1Bundle"].commit({})
    repos["acme/N2Bundle"].tag("v2.0.0")
    repos["acme/N3Bundle"].delete_tag("v1.0.0")
    world.github["acme/N9Bundle"].stars = 2000
    world.reset_counts()

    assert hub.json("schedule", "--once")["refreshed"] == 60

    assert asked_of_git(world) == {"acme/N1Bundle", "acme/N2Bundle", "acme/N3Bundle"}
    assert api_requests(world) == 2 and len(world.git.requests) <= 15
    assert hub.json("show", "acme/N1Bundle")["head"] == head
    assert hub.json("show", "acme/N2Bundle")["latest"] == "v2.0.0"
    assert hub.json("show", "acme/N3Bundle")["tags"] == []
    starred = hub.json("show", "acme/N9Bundle")
    assert starred["stars"] == 2000 and starred["score"] > before


def test_refs_are_checked_about_weekly_but_not_all_on_one_night(hub, world, configure):
    configure(github_token=world.token)
    repos = make_bundles(world, 14)
    hub.worker()
    hub.run("add", *repos)

    def checked_after(days):
        KnownRefs.update(checked_at=now() - timedelta(days=days)).execute()
        world.reset_counts()
        hub.run("update", "--all")
        return len(asked_of_git(world))

    assert [checked_after(days) for days in (1, 7, 10)] == [0, 2, 14]


@embedded_only
def test_the_weekly_look_finds_a_moved_old_tag_and_a_fault_in_it_harms_no_other_bundle(hub, world, configure):
    configure(github_token=world.token)
    repos = make_bundles(world, 2)
    moved = world.bundle("acme/MovedBundle", tags=[f"v1.{number}.0" for number in range(7)])
    hub.worker()
    hub.run("add", *repos, "acme/MovedBundle")
    before = hub.json("show", "acme/MovedBundle")["tags"]
    moved.tag("v1.0.0", before[-2]["sha"])

    def night(days, status=0):
        KnownRefs.update(checked_at=now() - timedelta(days=days)).execute()
        world.reset_counts()
        return hub.json("update", "--all", status=status)

    night(days=1)
    assert not world.git.requests
    night(days=10)
    assert hub.json("show", "acme/MovedBundle")["tags"][-1]["sha"] == before[-2]["sha"] != before[-1]["sha"]
    assert sum("N0Bundle" in request.path for request in world.git.requests) == 1
    assert all(now() - each.checked_at < timedelta(days=1) for each in KnownRefs.select())

    world.git.fault = lambda request: "down" if "N1Bundle" in request.path else None
    report = night(days=10, status=1)
    assert (report["refreshed"], [each["name"] for each in report["failed"]]) == (2, ["acme/N1Bundle"])


@embedded_only
def test_a_weekly_look_that_stalls_does_not_take_its_batch_past_the_time_limit(hub, world, configure):
    configure(github_token=world.token, limits_stage_seconds=6, limits_network_seconds=10)
    repos = make_bundles(world, 2)
    hub.worker()
    hub.run("add", *repos)
    KnownRefs.update(checked_at=now() - timedelta(days=10)).execute()
    first, over = threading.Lock(), threading.Event()

    def stall_once(request):
        if "N0Bundle" in request.path and first.acquire(blocking=False):
            over.wait(60)

    world.git.fault = stall_once
    try:
        report = hub.json("update", "--all")
    finally:
        over.set()
    assert (report["refreshed"], report["failed"]) == (2, [])
    assert all(now() - each.checked_at < timedelta(days=1) for each in KnownRefs.select())


def test_without_a_token_the_stalest_get_the_allowance_and_git_does_the_rest(served, world):
    repos = make_bundles(world, 10)
    served.run("add", *repos)
    stalest = ["acme/N7Bundle", "acme/N4Bundle", "acme/N8Bundle"]
    for days, name in zip((9, 8, 7), stalest, strict=True):
        Bundle.update(described_at=now() - timedelta(days=days)).where(Bundle.name == name).execute()
    for name in repos:
        world.github[name].stars = 5
    head = repos["acme/N0Bundle"].commit({})
    world.github.set_quota("core", 3, reset_in=7200, limit=3)
    world.reset_counts()

    served.run("update", "--all")

    assert sorted(row["name"] for row in served.json("list") if row["stars"]) == sorted(stalest)
    assert [request.status for request in world.github.requests] == [200] * 3
    assert served.json("show", "acme/N0Bundle")["head"] == head


def test_a_spent_quota_puts_bulk_work_off_and_leaves_a_hand_added_bundle_alone(hub, world, configure):
    configure(github_token=world.token)
    repos = make_bundles(world, 3)
    hub.worker(threads=1)
    hub.run("add", *repos)
    world.github["acme/N0Bundle"].stars = 77
    world.github.set_quota("graphql", 0, reset_in=7200)
    world.reset_counts()

    for _ in range(2):
        assert "is spent until" in hub.run("update", "--all", status=1).stderr
    world.bundle("acme/HandBundle")
    hub.run("add", "acme/HandBundle")

    assert world.github.counts["graphql"] == 1
    assert hub.json("show", "acme/N0Bundle")["next_attempt"] > (now() + timedelta(minutes=10)).isoformat()
    assert hub.json("failures") == []


def test_work_that_was_put_off_is_done_after_the_reset(hub, world, configure):
    configure(github_token=world.token, sweep_seconds=1)
    repos = make_bundles(world, 3)
    hub.worker()
    world.github.rate_limit(3)
    for name in repos:
        world.github[name].stars = 5

    hub.run("add", *repos)

    wait_for(lambda: [row["stars"] for row in hub.json("list")] == [5, 5, 5])
    assert sum(request.status != 200 for request in world.github.requests) == 1


def test_a_bundle_added_by_hand_overtakes_a_backlog(hub, world):
    world.bundle("acme/HandBundle")
    world.git.fault = lambda request: None if "HandBundle" in request.path else "slow"
    world.git.slow_seconds = 0.2
    backlog = hub.write("backlog.txt", "\n".join(f"bulk/N{number}" for number in range(2000)))
    hub.run("add", "--file", backlog, "--no-wait")
    hub.worker()
    wait_for(lambda: world.git.requests)

    hub.run("add", "acme/HandBundle")

    assert Run.count(Run.stage.is_null(False)) > 1000


def test_a_long_list_sent_one_by_one_is_asked_about_in_batches(hub, world, configure):
    configure(github_token=world.token)
    make_bundles(world, 80)
    hub.python("from bundlehub.actors import *\nfor n in range(80): update_bundle.send(f'acme/N{n}Bundle')")
    world.git.latency = 0.2
    hub.worker(threads=8)

    wait_for(lambda: Bundle.select().count() == 80)
    world.git.latency = 0
    hub.wait_until_idle()

    assert len(hub.json("list")) == 80
    assert world.github.counts["core"] < 60 and world.github.counts["graphql"] < 20


def test_gone_bundles_take_none_of_the_allowance(served, world):
    served.run("add", *make_bundles(world, 3))
    for name in ("acme/N0Bundle", "acme/N1Bundle"):
        world.github.delete(name)
    served.run("update", "--all")
    world.reset_counts()

    served.run("update", "--all")

    assert [request.path for request in world.github.requests] == ["/api/v3/repos/acme/N2Bundle"]


def test_a_bundle_off_github_is_refreshed_while_the_api_is_down(hub, world, configure, tmp_path):
    configure(github_token=world.token)
    local = make_bundle(tmp_path / "disk")
    hub.worker()
    hub.run("add", local.path, *make_bundles(world, 1))
    local.tag("v9.0.0")
    world.github.down = True

    hub.run("update", "--all", status=1)

    assert hub.json("show", local.path)["latest"] == "v9.0.0"


def test_a_batch_that_the_quota_cuts_short_keeps_the_answers_it_got(hub, world, configure):
    configure(github_token=world.token)
    repos = make_bundles(world, 4)
    hub.worker()
    hub.run("add", *repos)
    for name in repos:
        world.github[name].stars = 5
    world.github.max_batch = 2
    world.github.set_quota("graphql", 2, reset_in=7200)  # The batch that times out, and its first half.

    hub.run("update", "--all", status=1)

    assert sorted(row["stars"] for row in hub.json("list")) == [0, 0, 5, 5]
