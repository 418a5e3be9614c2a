import json
import resource

import pytest

from bundlehub.cli.bundles.upgrade import _write
from bundlehub.errors import BadInput
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.git_data import Tag
from bundlehub.models.bundles.runs import Run
from bundlehub.settings import get_settings
from bundlehub.upgrade import plan_upgrade
from tests.plans.judge import Judge
from tests.support.composer import composer, needs_composer
from tests.support.repos import composer_json, days_ago
from tests.support.servers import embedded_only

FRAMEWORK = "symfony/framework-bundle"


@pytest.fixture
def symfony(world):
    """The lock file's entry for Symfony 6.4."""
    world.packagist.publish(FRAMEWORK, "v7.4.0", require={"php": ">=8.2"})
    return world.packagist.publish(FRAMEWORK, "v6.4.0", require={"php": ">=8.1"})


@pytest.fixture
def locked(world):
    """An entry for a bundle that comes from its own repository."""

    def entry(short, symfony="^6.4", *, url=None, **fields):
        return {
            "name": f"acme/{short.lower()}-bundle",
            "version": "v1.0.0",
            "type": "symfony-bundle",
            "source": {"type": "git", "url": url or f"{world.git.url}/acme/{short}Bundle.git"},
            "require": {FRAMEWORK: symfony},
            "time": days_ago(60).isoformat(),
            **fields,
        }

    return entry


@pytest.fixture
def check(hub, symfony):
    def run(packages, *options, status=0):
        hub.write("composer.lock", json.dumps({"packages": [*packages, symfony]}))
        rows = hub.json("upgrade", "composer.lock", "--to", "7.4", *options, status=status)
        rows = [row for row in rows if row["package"].startswith("acme/")]
        return {row["package"].removeprefix("acme/").removesuffix("-bundle"): row for row in rows}

    return run


def verdicts(rows):
    return {name: (row["verdict"], row["version"]) for name, row in rows.items()}


def release(repo, package, tag, symfony, **fields):
    repo.commit(
        {"composer.json": composer_json(package, symfony, **fields)}, f"Release {tag}", date=days_ago(0)
    )
    repo.tag(tag)


@pytest.fixture
def application(hub, world, symfony):
    """With one bundle that needs a new major, and one for development that has none."""
    bundle = {"type": "symfony-bundle", "require": {FRAMEWORK: "^6.4"}}
    later = world.packagist.publish("acme/later-bundle", "v1.0.0", **bundle)
    world.packagist.publish("acme/later-bundle", "v2.0.0", type="symfony-bundle", require={FRAMEWORK: "^7.0"})
    stuck = world.packagist.publish("acme/stuck-bundle", "v1.0.0", abandoned="acme/later-bundle", **bundle)
    hub.write("composer.lock", json.dumps({"packages": [later, symfony], "packages-dev": [stuck]}))
    manifest = {
        "require": {FRAMEWORK: "6.4.*", "acme/later-bundle": "^1.0"},
        "require-dev": {"acme/stuck-bundle": "^1.0"},
        "config": {"platform": {"php": "8.1.0"}},
        "extra": {"symfony": {"require": "6.4.*"}},
    }
    return hub.write("composer.json", json.dumps(manifest, indent="\t") + "\n")


@embedded_only
def test_a_first_run_needs_no_index_and_gates_as_it_is_told(hub, world, application):
    done = hub.run("upgrade", ".", "--to", "7.4", "--write", "new.json", status=1)
    assert "abandoned, use acme/later-bundle" in done.stdout.splitlines()[1]
    assert "To carry it out" not in done.stdout and "is not complete" in done.stderr
    assert "new.json leaves out what is blocked: acme/stuck-bundle." in done.stderr
    assert not (Bundle.select().count() or world.github.requests)
    expected = application.read_text().replace('\n\t\t"acme/stuck-bundle": "^1.0"', "")
    for old, new in (("6.4.*", "7.4.*"), ("^1.0", "^2.0"), ("8.1.0", "8.2.0")):
        expected = expected.replace(old, new)
    comment = '\n\t"_comment": "This file leaves out what blocks Symfony 7.4: acme/stuck-bundle.",'
    assert (hub.folder / "new.json").read_text() == "{" + comment + expected[1:]

    assert not any(row["dev"] for row in hub.json("upgrade", "--to", "7.4", "--no-dev"))
    assert (
        "| acme/stuck-bundle (dev) |"
        in hub.run("upgrade", "--to", "7.4", "--ignore", "acme/stuck-*", "--markdown").stdout
    )
    hub.run("upgrade", "--to", "7.4", "--no-dev", "--fail-on", "Blocked, upgrade", status=1)


@embedded_only
@needs_composer
def test_composer_accepts_the_plan_needs_each_change_and_runs_the_commands(hub, application, tmp_path):
    lock, before = (hub.folder / "composer.lock").read_bytes(), application.read_bytes()
    plan = plan_upgrade(lock, before, "7.4", get_settings())
    judge = Judge(tmp_path / "judged", get_settings().packagist_url, [FRAMEWORK], "7.4", plan.php)
    assert judge.accepts(json.loads(plan.composer_json))
    assert judge.needless_changes(json.loads(before), json.loads(plan.composer_json)) == []
    before = json.dumps({**json.loads(before), "require-dev": {}}).encode()
    plan = plan_upgrade(lock, before, "7.4", get_settings())
    installed = judge.installs(json.loads(before), lock, plan.commands)
    assert installed == {FRAMEWORK: "v7.4.0", "acme/later-bundle": "v2.0.0"}, judge.said


def test_private_bundles_are_indexed_and_judged_by_their_own_repositories(served, world, locked, check):
    world.bundle("acme/ReadyBundle", symfony="^7.0")
    later = world.bundle("acme/LaterBundle", symfony="^6.4")
    release(later, "acme/later-bundle", "v1.9.0", "^7.0", version="1.8.0")
    release(later, "acme/later-bundle", "v2.0.0", "^7.0")
    world.bundle("acme/StuckBundle", symfony="^6.4").commit(
        {"composer.json": composer_json("acme/stuck-bundle")}
    )
    world.bundle("acme/HeadBundle", symfony="^6.4").commit(
        {"composer.json": composer_json("acme/head-bundle")}
    )
    packages = [locked("Ready", "^7.0"), locked("Later"), locked("Stuck"), locked("Missing")]

    rows = check([*packages, locked("Head", version="dev-main")], status=1)
    assert verdicts(rows) == {
        "ready": ("ready", None),
        "later": ("upgrade", "v2.0.0"),
        "head": ("upgrade", "dev-main"),
        "missing": ("unknown", None),
        "stuck": ("blocked", None),
    }
    assert "does not exist" in rows["missing"]["reason"]
    assert "the branch dev-main would do" in rows["stuck"]["reason"]
    assert rows["later"]["bundle"] == "acme/LaterBundle"


@embedded_only
def test_a_fork_is_judged_by_itself_whatever_packagist_lists(hub, world, locked, check):
    world.bundle("other/FooBundle", symfony="^6.4", package="acme/foo-bundle")
    world.list_on_packagist("acme/foo-bundle", "other/FooBundle")
    world.packagist.publish("acme/foo-bundle", "v1.0.0", require={FRAMEWORK: "^6.4"})
    release(
        world.bundle("acme/FooBundle", symfony="^6.4", facts={"fork": True}),
        "acme/foo-bundle",
        "v2.0.0",
        "^7.0",
    )
    assert verdicts(check([locked("Foo")])) == {"foo": ("upgrade", "v2.0.0")}
    hub.run("discover")
    assert verdicts(check([locked("Foo")])) == {"foo": ("upgrade", "v2.0.0")}


@embedded_only
def test_a_forked_library_is_judged_by_its_repository_and_stays_unlisted(hub, world, locked, check):
    repo = world.repository("acme/lib")
    release(repo, "acme/lib", "v1.0.0", "^6.4", type="library")
    packages = [locked("Lib", url=f"{world.git.url}/acme/lib.git", name="acme/lib", type="library")]
    assert verdicts(check(packages, status=1)) == {"lib": ("blocked", None)}

    release(repo, "acme/lib", "v2.0.0", "^7.0", type="library")
    Run.update(succeeded_at=days_ago(10)).execute()
    row = check(packages)["lib"]
    assert (row["verdict"], row["version"], row["bundle"]) == ("upgrade", "v2.0.0", None)
    assert hub.json("list") == []

    Tag.delete().execute()  # As in an index that kept no library's tags.
    Bundle.update(activity={}).execute()
    assert verdicts(check(packages)) == {"lib": ("upgrade", "v2.0.0")}


@embedded_only
def test_a_fork_that_only_composer_json_names_is_read_too(hub, world, check):
    listed = world.packagist.publish("acme/foo-bundle", "v1.0.0", require={FRAMEWORK: "^6.4"})
    world.packagist.publish("acme/foo-bundle", "v2.0.0", require={FRAMEWORK: "^7.0"})
    release(world.bundle("acme/FooBundle", symfony="^6.4"), "acme/foo-bundle", "v3.0.0", "^7.0")
    fork = {"type": "vcs", "url": f"{world.git.url}/acme/FooBundle.git"}
    manifest = {"require": {FRAMEWORK: "6.4.*", "acme/foo-bundle": "^1.0"}, "repositories": [fork]}
    hub.write("composer.json", json.dumps(manifest))
    assert check([listed], "--no-fetch", status=1)["FooBundle"]["verdict"] == "unknown"
    assert verdicts(check([listed])) == {"foo": ("upgrade", "v3.0.0")}


@embedded_only
def test_a_library_whose_tags_do_not_fit_is_blocked_unless_a_branch_may_be_taken(hub, world, check):
    release(world.repository("acme/lib"), "acme/lib", "v1.0.0", "^6.4", type="library")
    source = {"type": "vcs", "url": f"{world.git.url}/acme/lib.git"}
    manifest = {"require": {FRAMEWORK: "6.4.*", "acme/lib": "^1.0"}, "repositories": [source]}
    for stability, verdict in (("stable", "blocked"), ("dev", "unknown")):
        hub.write("composer.json", json.dumps({**manifest, "minimum-stability": stability}))
        assert verdicts(check([], status=1)) == {"lib": (verdict, None)}


@embedded_only
@needs_composer
def test_composer_agrees_that_a_library_from_git_blocks(hub, world, symfony):
    release(world.repository("acme/lib"), "acme/lib", "v1.0.0", "^6.4", type="library")
    repositories = [
        {"type": "git", "url": f"{world.git.url}/acme/lib.git"},
        {"type": "composer", "url": get_settings().packagist_url},
    ]

    def update(series):
        manifest = {"require": {FRAMEWORK: series, "acme/lib": "^1.0"}, "repositories": repositories}
        hub.write("composer.json", json.dumps(manifest))
        return composer(hub.folder, "update", "--no-install", "--no-audit").returncode

    assert update("6.4.*") == 0
    [row, *_] = hub.json("upgrade", "--to", "7.4", "--fail-on", "blocked", status=1)
    assert (row["package"], row["verdict"], update("7.4.*")) == ("acme/lib", "blocked", 2)


@embedded_only
def test_a_package_in_a_monorepo_is_not_judged_by_the_roots_tags(world, locked, check):
    repo = world.repository("acme/mono")
    # At the locked version, the root happens to need just what the package does.
    release(repo, "acme/mono", "v1.0.0", "^6.4", type="library")
    release(repo, "acme/mono", "v2.0.0", "^7.0", type="library")
    row = check([locked("Foo", url=f"{world.git.url}/acme/mono.git")], status=1)["foo"]
    assert row["verdict"] == "unknown" and "holds the package acme/mono" in row["reason"]


@embedded_only
def test_a_visitor_cannot_tell_a_private_bundle_from_none(hub, world, locked, symfony):
    def rows(visitor):
        lock = json.dumps({"packages": [locked("Foo"), symfony]}).encode()
        return plan_upgrade(lock, None, "7.4", get_settings(), visitor=visitor).rows

    release(world.bundle("acme/FooBundle", symfony="^6.4"), "acme/foo-bundle", "v2.0.0", "^7.0")
    absent = rows(True)
    assert not Bundle.select().count()
    hub.run("add", "acme/FooBundle")
    assert rows(True) == rows(False) != absent
    Bundle.update(public=False).execute()
    assert rows(False) != rows(True) == absent


@embedded_only
def test_a_strangers_lock_file_reaches_no_path_other_host_or_removed_bundle(hub, world, locked, check):
    local = world.bundle("acme/LocalBundle").path
    world.bundle("acme/RemovedBundle")
    hub.run("add", "acme/RemovedBundle")
    hub.run("remove", "acme/RemovedBundle")
    world.reset_counts()
    other_host = world.git.url.replace("127.0.0.1", "localhost")
    urls = [str(local), f"file://{local}", "acme/LocalBundle", f"{other_host}/acme/LocalBundle.git"]

    rows = check([locked("Removed"), *(locked(f"N{n}", url=url) for n, url in enumerate(urls))], status=1)
    assert set(verdicts(rows).values()) == {("unknown", None)}
    assert "`bundlehub add acme/RemovedBundle`" in rows["removed"]["reason"]
    assert all("no remote git URL" in rows[name]["reason"] for name in ("n0", "n1", "n2"))
    assert "allowed_hosts" in rows["n3"]["reason"]
    assert [bundle.status for bundle in Bundle.select()] == ["removed"]
    assert not world.github.requests


@embedded_only
def test_credentials_reach_no_output_or_storage(hub, world, locked, check):
    world.bundle("acme/FooBundle", symfony="^7.0")
    host = world.git.url.removeprefix("http://")
    urls = {
        "Foo": f"http://ci:hunter2@{host}/acme/FooBundle.git?token=hunter2",
        "Slash": f"http://ci:1/hunter2@{host}/acme/SlashBundle.git",
        "Other": f"http://hunter2@{host.replace('127.0.0.1', 'localhost')}/acme/OtherBundle.git",
    }
    rows = check([locked(short, "^7.0", url=url) for short, url in urls.items()], status=1)
    assert rows["foo"]["verdict"] == "ready"
    assert "hunter2" not in json.dumps(rows)
    assert not any(b"hunter2" in p.read_bytes() for p in (hub.folder / "home").rglob("*") if p.is_file())


@embedded_only
def test_an_entry_older_than_the_installed_version_is_refreshed_or_not_used(hub, world, locked, check):
    repo = world.bundle("acme/FooBundle", symfony="^6.4")
    hub.run("add", "acme/FooBundle")
    check([locked("Foo")], status=1)
    release(repo, "acme/foo-bundle", "v1.2.0", "^6.4")
    release(repo, "acme/foo-bundle", "v2.0.0", "^7.0")
    packages = [locked("Foo", version="v1.2.0")]
    row = check(packages, "--no-fetch", status=1)["foo"]
    assert row["verdict"] == "unknown" and "older than v1.2.0" in row["reason"]
    assert verdicts(check(packages)) == {"foo": ("upgrade", "v2.0.0")}

    world.reset_counts()
    check(packages)
    Run.update(succeeded_at=days_ago(10)).execute()
    assert "as of 20" in check(packages, "--no-fetch")["foo"]["reason"]
    assert not world.github.requests


@embedded_only
def test_a_blocked_bundle_that_is_gone_still_fails_the_gate(hub, world, locked, check):
    world.bundle("acme/FooBundle", symfony="^6.4")
    assert verdicts(check([locked("Foo")], status=1)) == {"foo": ("blocked", None)}
    Bundle.update(status="gone").execute()
    assert verdicts(check([locked("Foo")], "--no-fetch", status=1)) == {"foo": ("unknown", None)}


@embedded_only
def test_bad_input_exits_with_2_and_indexes_nothing(hub, locked):
    def refusal(*arguments):
        return hub.run("upgrade", *arguments, status=2).stderr

    hub.write("many.lock", json.dumps({"packages": [locked(f"N{n}") for n in range(301)]}))
    assert "needs the composer.json" in refusal("many.lock", "--to", "7.4", "--write", "new.json")
    assert "no Symfony version" in refusal("many.lock", "--to", "7.5")
    assert "no PHP version" in refusal("many.lock", "--to", "7.4", "--php", "eight")
    assert "not 'red'" in refusal("many.lock", "--to", "7.4", "--fail-on", "red")
    assert "not ''" in refusal("many.lock", "--to", "7.4", "--fail-on", "")
    assert "more than 300" in refusal("many.lock", "--to", "7.4")
    assert "cannot read" in refusal(".", "--to", "7.4")
    hub.write("composer.json", composer_json("acme/app"))
    assert "composer.lock beside it" in refusal("composer.json", "--to", "7.4")
    assert not Bundle.select().count()


@embedded_only
def test_no_other_command_loads_the_solver(hub):
    hub.fresh = True
    imports = "import sys, bundlehub.actors, bundlehub.cli.bundles.list_and_show, bundlehub.web.app"
    assert hub.python(f"{imports}; print('pysat' in sys.modules)") == "False\n"


@embedded_only
def test_nothing_is_written_if_symfony_itself_cannot_move(hub, application):
    before = application.read_bytes()
    done = hub.run("upgrade", "--to", "7.4", "--php", "8.1", "--write", "composer.json", status=1)
    assert application.read_bytes() == before and "nothing to write" in done.stderr


@embedded_only
def test_write_follows_no_link_out_of_a_stranger_s_checkout(hub, application):
    (hub.folder / "own").mkdir()
    secret = hub.write("own/auth.json", '{"token": "hunter2"}')
    (hub.folder / "link.json").symlink_to(secret)
    hub.run("upgrade", "--to", "7.4", "--write", "link.json", status=2)
    application.unlink()
    application.symlink_to(secret)
    hub.run("upgrade", "--to", "7.4", "--write", "new.json", status=2)
    assert secret.read_text() == '{"token": "hunter2"}' and not (hub.folder / "new.json").exists()


@embedded_only
@pytest.mark.parametrize("name", ["composer.json", "composer.lock"])
def test_no_file_is_read_through_a_link_out_of_a_stranger_s_checkout(hub, application, name):
    (hub.folder / "own").mkdir()
    link = application.with_name(name)
    link.symlink_to(link.rename(hub.folder / "own" / name))
    assert "link out of its folder" in hub.run("upgrade", "--to", "7.4", status=2).stderr


def test_a_write_that_fails_halfway_leaves_the_old_file(tmp_path):
    path = tmp_path / "composer.json"
    path.write_text("{}")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(BadInput, match="cannot write"):
            _write(str(path), b" " * 500_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "{}"


@embedded_only
def test_a_bundle_in_a_monorepo_is_judged_by_its_own_folder(world, locked, check):
    repo = world.repository("acme/mono", {"composer.json": json.dumps({"name": "acme/mono"})})
    for tag, symfony in (("v1.0.0", "^6.4"), ("v2.0.0", "^7.0")):
        repo.commit({"packages/foo/composer.json": composer_json("acme/foo-bundle", symfony)})
        repo.tag(tag)
    row = check([locked("Foo", url=f"{world.git.url}/acme/mono.git")])["foo"]
    assert (row["verdict"], row["version"], row["bundle"]) == ("upgrade", "v2.0.0", "acme/mono:packages/foo")
