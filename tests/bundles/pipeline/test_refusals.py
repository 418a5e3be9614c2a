"""Hosts that turn us away or tell us to slow down, and bundles that are given by package name."""

import pytest

from bundlehub.clock import in_seconds
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.runs import Run
from bundlehub.models.bundles.service_health import Service
from bundlehub.web import create_app
from tests.support.gitserver import GitServer
from tests.support.hub import wait_for
from tests.support.repos import make_bundle
from tests.support.servers import embedded_only

NAME = "acme/FooBundle"


def statuses():
    return {bundle.name: bundle.status for bundle in Bundle.select()}


def test_a_429_pauses_the_host_for_every_worker_and_uses_no_retry(hub, world):
    names = [f"acme/B{number}Bundle" for number in range(12)]
    for name in names:
        world.bundle(name, tags=())
    world.git.fault = 429, {"Retry-After": "3600"}, b""
    hub.worker(processes=2, threads=2)

    done = hub.run("add", *names, status=1)

    assert "limiting our requests" in done.stderr
    assert len(world.git.requests) <= 4  # Those that were on their way.
    assert {(run.tries, run.due_at > in_seconds(600)) for run in Run.select()} == {(0, True)}
    assert any("limiting" in problem for problem in hub.json("status", status=1)["problems"])


@embedded_only
def test_githubs_throttle_loses_no_new_bundle_while_the_quota_is_spent(hub, world):
    world.bundle()
    world.github.set_quota("core", 0)
    world.git.fault = "throttle_401"
    hub.run("add", NAME, "--no-wait")
    hub.worker()
    wait_for(lambda: "GITHUB_TOKEN" in (Run.get().delayed_by or ""))
    assert (statuses(), Run.get().tries) == ({NAME: "pending"}, 0)

    world.git.fault = None
    Service.delete().execute()
    hub.run("update", NAME)
    assert statuses() == {NAME: "active"}


@embedded_only
def test_another_host_must_say_not_found(hub, world, tmp_path):
    make_bundle(tmp_path / "other", NAME)
    with GitServer(tmp_path / "other") as other:
        hub.run("add", url := f"{other.url}/{NAME}")
        other.fault = 401, {}, b""
        assert "HTTP 401" in hub.run("update", url, status=1).stderr
        assert Bundle.get().status == "active"
        other.fault = 404, {}, b""
        hub.run("update", url, status=1)
        assert Bundle.get().status == "gone"


@embedded_only
def test_a_policy_on_tokens_and_a_missing_token_turn_nothing_gone(hub, world, configure):
    configure(github_token=world.token)
    world.bundle()
    world.bundle("acme/SecretBundle", facts={"private": True})
    world.git.private["acme/SecretBundle"] = world.token
    hub.run("add", NAME, "acme/SecretBundle")
    world.git.fault = "token_policy"
    for name in statuses():
        world.github[name].forbidden, world.github[name].stars = True, 9

    errors = hub.run("update", "--all", status=1).stderr

    assert "SecretBundle" in errors and NAME not in errors
    assert {bundle.name: bundle.stars for bundle in Bundle.select()} == {NAME: 9, "acme/SecretBundle": 0}
    errors = hub.run("update", "acme/SecretBundle", status=1, env={"BUNDLEHUB_GITHUB_TOKEN": ""}).stderr
    assert "GITHUB_TOKEN is not set" in errors
    assert set(statuses().values()) == {"active"}


@embedded_only
def test_a_push_while_the_quota_is_spent_hides_only_what_went_private(hub, world, configure):
    configure(github_token=world.token)
    repos = {name: world.bundle(name) for name in (NAME, "acme/ClosedBundle")}
    hub.run("add", *repos)
    world.git.private["acme/ClosedBundle"] = world.token
    for resource in ("core", "graphql"):
        world.github.set_quota(resource, 0)
    for repo in repos.values():
        repo.commit({"README.md": "Pushed today"})

    hub.run("update", *repos)

    site = create_app().test_client()
    assert "Pushed today" in site.get(f"/bundles/{NAME}").text
    assert [site.get(f"/badges/{name}.svg").status_code for name in repos] == [200, 404]
    assert site.get("/bundles/acme/ClosedBundle").status_code == 404


def test_workers_send_github_one_batch_at_a_time(hub, world, configure):
    configure(github_token=world.token)
    world.github.delay = 0.2
    hub.write(
        "finds.py",
        """
        from bundlehub import source

        @source
        def links():
            yield from (f"acme/_dead{number}" for number in range(200))
        """,
    )
    hub.write_settings(modules=["finds"])
    hub.worker(processes=2, threads=2)

    hub.run("discover", "--source", "links")

    assert (world.github.counts, world.github.most_at_once) == ({"graphql": 4}, 1)


@pytest.mark.parametrize(
    ("database", "token"), [("embedded", True), ("servers", False)], indirect=["database"]
)
def test_a_package_name_leads_to_its_repository_and_leaves_no_row(served, world, token):
    env = {"BUNDLEHUB_GITHUB_TOKEN": world.token if token else ""}
    for name in (NAME, "acme/KnownBundle"):
        world.bundle(name, facts={"stars": 5})
    world.list_on_packagist("acme/foo-bundle", NAME)
    world.packagist.add("acme/far-bundle", "https://git.example/acme/far")
    served.run("add", "acme/KnownBundle", env=env)

    for _ in ("new", "known"):
        added = served.json("add", "acme/foo-bundle", "Acme/known-bundle", env=env)
        assert [(row["name"], row["stars"]) for row in added] == [(NAME, 5), ("acme/KnownBundle", 5)]

    assert statuses() == {NAME: "active", "acme/KnownBundle": "active"}
    assert served.json("failures") == []
    assert len(world.packagist.requests) == 1
    assert "https://git.example/acme/far" in served.run("add", "acme/far-bundle", status=1, env=env).stderr


@embedded_only
def test_packages_that_point_at_each_other_are_followed_once(hub, world):
    world.list_on_packagist("acme/a", "acme/b")
    world.list_on_packagist("acme/b", "acme/a")
    assert "does not exist" in hub.run("add", "acme/a", status=1).stderr
    assert statuses() == {"acme/b": "gone"}


def test_batches_that_wait_for_github_leave_threads_for_a_bundle_added_by_hand(
    hub, world, configure, tmp_path
):
    configure(github_token=world.token)
    world.github.hanging = True
    hub.worker(threads=3)
    hub.run("add", *(f"acme/b{number}" for number in range(250)), "--no-wait")
    wait_for(lambda: world.github.requests)

    hub.run("add", make_bundle(tmp_path / "disk", NAME).path)

    assert len(world.github.requests) == 1
    world.github.hanging = False
