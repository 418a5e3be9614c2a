import json

import pytest

from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.runs import Run
from tests.support.repos import composer_json, days_ago
from tests.support.servers import embedded_only


@pytest.fixture
def locked(world):
    def entry(short, symfony="^6.4", *, url=None, **fields):
        return {
            "name": f"acme/{short.lower()}-bundle",
            "version": "v1.0.0",
            "type": "symfony-bundle",
            "source": {"type": "git", "url": url or f"{world.git.url}/acme/{short}Bundle.git"},
            "require": {"symfony/framework-bundle": symfony} if symfony else {},
            "time": days_ago(60).isoformat(),
            **fields,
        }

    return entry


def check(hub, packages, *options, dev=(), status=0):
    hub.write("composer.lock", json.dumps({"packages": packages, "packages-dev": list(dev)}))
    rows = hub.json("upgrade", "composer.lock", "--to", "7.4", *options, status=status)
    return {row["package"].removeprefix("acme/").removesuffix("-bundle"): row for row in rows}


def verdicts(rows):
    return {name: (row["verdict"], row["version"]) for name, row in rows.items()}


def release(repo, package, tag, symfony):
    repo.commit({"composer.json": composer_json(package, symfony)}, f"Release {tag}", date=days_ago(0))
    repo.tag(tag)


def test_a_first_run_indexes_and_judges_every_bundle(served, world, locked):
    world.bundle("acme/ReadyBundle")
    later = world.bundle("acme/LaterBundle", symfony="^6.4")
    release(later, "acme/later-bundle", "v2.0.0", "^7.0")
    release(later, "acme/later-bundle", "v2.1.0", "^7.0")
    world.bundle("acme/StuckBundle", symfony="^6.4", abandoned="acme/ready-bundle")
    world.bundle("acme/OpenBundle", symfony="*")
    packages = [locked("Ready", "^7.0"), locked("Later"), locked("Open", "*"), locked("Missing")]
    packages.append(locked("Framework", name="symfony/framework-bundle", version="v6.4.1"))

    rows = check(served, packages, dev=[locked("Stuck")], status=1)
    assert verdicts(rows) == {
        "ready": ("ready", None),
        "later": ("upgrade", "v2.0.0"),
        "open": ("undeclared", None),
        "missing": ("unknown", None),
        "stuck": ("blocked", None),
    }
    assert "does not exist" in rows["missing"]["reason"]
    assert [rows["stuck"][key] for key in ("dev", "abandoned", "replacement")] == [
        True,
        True,
        "acme/ready-bundle",
    ]

    world.reset_counts()
    done = served.run("upgrade", "--to", "7.4", "--no-fetch", status=1)
    assert "abandoned, use acme/ready-bundle" in done.stdout.splitlines()[1]
    assert "no dependency solver" in done.stderr
    assert not world.github.requests
    assert [row["name"] for row in served.json("search", "later", "--symfony", "7.4")] == ["acme/LaterBundle"]
    assert served.json("search", "stuck", "--symfony", "7.4") == []


@embedded_only
def test_libraries_count_only_if_they_hold_a_bundle(hub, world, locked):
    world.bundle("acme/UntypedBundle", type="library")
    world.bundle("acme/KnownBundle", type="library", package="acme/known")
    world.repository("acme/CaBundle", {"composer.json": composer_json("acme/ca-bundle", type="library")})
    hub.run("add", "acme/KnownBundle")
    packages = [locked(short, "^7.0", type="library") for short in ("Untyped", "Ca")]
    packages += [locked(short, "^7.0", type="library", name=f"acme/{short}") for short in ("known", "plain")]
    assert verdicts(check(hub, packages)) == {"untyped": ("ready", None), "known": ("ready", None)}
    assert Bundle.select().count() == 3


@embedded_only
def test_a_strangers_lock_file_reaches_no_path_other_host_or_removed_bundle(hub, world, locked):
    local = world.bundle("acme/LocalBundle").path
    world.bundle("acme/RemovedBundle")
    hub.run("add", "acme/RemovedBundle")
    hub.run("remove", "acme/RemovedBundle")
    world.reset_counts()
    other_host = world.git.url.replace("127.0.0.1", "localhost")
    urls = [str(local), f"file://{local}", "acme/LocalBundle", f"{other_host}/acme/LocalBundle.git"]

    rows = check(hub, [locked("Removed"), *(locked(f"N{n}", url=url) for n, url in enumerate(urls))])
    assert set(verdicts(rows).values()) == {("unknown", None)}
    assert "`bundlehub add acme/RemovedBundle`" in rows["removed"]["reason"]
    assert all("no remote git URL" in rows[name]["reason"] for name in ("n0", "n1", "n2"))
    assert "allowed_hosts" in rows["n3"]["reason"]
    assert [bundle.status for bundle in Bundle.select()] == ["removed"]
    assert not world.github.requests


@embedded_only
def test_credentials_reach_no_output_or_storage(hub, world, locked):
    world.bundle("acme/FooBundle")
    host = world.git.url.removeprefix("http://")
    urls = {
        "Foo": f"http://ci:hunter2@{host}/acme/FooBundle.git?token=hunter2",
        "Slash": f"http://ci:1/hunter2@{host}/acme/SlashBundle.git",
        "Other": f"http://hunter2@{host.replace('127.0.0.1', 'localhost')}/acme/OtherBundle.git",
    }
    rows = check(hub, [locked(short, "^7.0", url=url) for short, url in urls.items()])
    assert rows["foo"]["verdict"] == "ready"
    assert "hunter2" not in json.dumps(rows)
    assert not any(b"hunter2" in p.read_bytes() for p in (hub.folder / "home").rglob("*") if p.is_file())


@embedded_only
def test_an_entry_older_than_the_installed_version_is_refreshed_or_not_used(hub, world, locked):
    repo = world.bundle("acme/FooBundle", symfony="^6.4")
    hub.run("add", "acme/FooBundle")
    release(repo, "acme/foo-bundle", "v1.2.0", "^6.4")
    release(repo, "acme/foo-bundle", "v2.0.0", "^7.0")
    packages = [locked("Foo", version="v1.2.0")]
    row = check(hub, packages, "--no-fetch")["foo"]
    assert row["verdict"] == "unknown" and "older than v1.2.0" in row["reason"]
    assert verdicts(check(hub, packages)) == {"foo": ("upgrade", "v2.0.0")}
    world.reset_counts()
    assert verdicts(check(hub, packages)) == {"foo": ("upgrade", "v2.0.0")}
    assert not world.github.requests


@embedded_only
def test_an_entry_that_no_night_has_refreshed_does_not_block(hub, world, locked):
    repo = world.bundle("acme/FooBundle", symfony="^6.4")
    hub.run("add", "acme/FooBundle")
    Run.update(succeeded_at=days_ago(10)).execute()
    release(repo, "acme/foo-bundle", "v2.0.0", "^7.0")
    assert "as of 20" in check(hub, [locked("Foo")], "--no-fetch", status=1)["foo"]["reason"]
    assert verdicts(check(hub, [locked("Foo")])) == {"foo": ("upgrade", "v2.0.0")}
    Run.update(succeeded_at=days_ago(10)).execute()
    assert "as of 20" in hub.run("upgrade", "--to", "7.4", "--no-fetch").stdout


@embedded_only
def test_an_outage_fails_the_check_and_a_missing_repository_does_not(hub, world, locked):
    world.bundle("acme/NewBundle")
    world.bundle("acme/OldBundle")
    hub.run("add", "acme/OldBundle")
    assert verdicts(check(hub, [locked("Missing")])) == {"missing": ("unknown", None)}
    world.git.fault = "down"
    hub.write("composer.lock", json.dumps({"packages": [locked("New"), locked("Old", version="v9.0.0")]}))
    done = hub.run("upgrade", "--to", "7.4", "--json", status=1)
    assert [row["verdict"] for row in json.loads(done.stdout)] == ["unknown", "unknown"]
    assert all(f"acme/{name}-bundle could not be checked" in done.stderr for name in ("new", "old"))
    hub.run("upgrade", "--to", "7.4", "--no-fetch")


@embedded_only
def test_an_indexed_fork_does_not_speak_for_its_original(hub, world, locked):
    original = world.bundle("acme/FooBundle", symfony="^6.4")
    release(original, "acme/foo-bundle", "v2.0.0", "^7.0")
    world.bundle("other/FooBundle", symfony="^6.4", package="acme/foo-bundle", facts={"fork": True})
    hub.run("add", "other/FooBundle")
    assert verdicts(check(hub, [locked("Foo")])) == {"foo": ("upgrade", "v2.0.0")}


@embedded_only
def test_a_default_branch_with_no_readable_manifest_promises_nothing(hub, world, locked):
    world.bundle("acme/FooBundle", symfony="^6.4").commit({"composer.json": "{"})
    assert "default branch" not in check(hub, [locked("Foo")], status=1)["foo"]["reason"]


@embedded_only
def test_a_renamed_package_is_found_by_its_source(hub, world, locked):
    world.bundle("acme/FooBundle", package="acme/new-bundle")
    row = check(hub, [locked("Foo")])["foo"]
    assert row["version"] == "v1.1.0" and "now holds the package acme/new-bundle" in row["reason"]


@embedded_only
def test_bad_input_exits_with_2_and_fetches_nothing(hub, locked):
    hub.write("composer.json", composer_json("acme/app"))
    hub.write("many.lock", json.dumps({"packages": [locked(f"N{n}") for n in range(301)]}))
    assert "composer.lock beside it" in hub.run("upgrade", "composer.json", "--to", "7.4", status=2).stderr
    assert "no Symfony version" in hub.run("upgrade", "many.lock", "--to", "7.5", status=2).stderr
    assert "more than 300" in hub.run("upgrade", "many.lock", "--to", "7.4", status=2).stderr
    assert "cannot read" in hub.run("upgrade", ".", "--to", "7.4", status=2).stderr
    assert not Bundle.select().count()
