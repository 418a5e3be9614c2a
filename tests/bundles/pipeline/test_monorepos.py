import pytest

import bundlehub
from bundlehub.bundles.pipeline.add_update_remove import refresh, remove
from bundlehub.errors import NotABundle
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.runs import Run
from bundlehub.models.database import engine
from bundlehub.models.migrations import monorepos as migration
from bundlehub.testing import sandbox
from tests.support.gitcheck import assert_entry_matches_git
from tests.support.repos import composer_json, days_ago
from tests.support.servers import embedded_only

NAME = "acme/mono"
A, B = f"{NAME}:packages/a", f"{NAME}:packages/b"


def package(letter, symfony="^6.4"):
    manifest = composer_json(f"acme/{letter}-bundle", symfony, description=f"Bundle {letter}")
    return {f"packages/{letter}/composer.json": manifest, f"packages/{letter}/README.md": f"# {letter}"}


@pytest.fixture
def repo(world, configure):
    configure(github_token=world.token)
    repo = world.repository(NAME)
    repo.commit({"composer.json": composer_json(NAME), **package("a")}, date=days_ago(9))
    repo.tag("v1.0.0")
    repo.commit(package("b", "^7.0"), date=days_ago(8))
    repo.tag("v2.0.0")
    return repo


@pytest.fixture
def box(tmp_path):
    with sandbox(tmp_path / "box") as box:
        box.repository(NAME, {**package("a"), **package("b")})
        yield box


def statuses():
    return {each.name: each.status for each in Bundle.select()}


def test_each_bundle_is_an_entry_that_follows_its_repository(repo, served, world):
    added = served.json("add", NAME)

    assert [(each["name"], each["description"]) for each in added] == [(A, "Bundle a"), (B, "Bundle b")]
    assert len(world.github.requests) == 1
    for name in (A, B):
        assert_entry_matches_git(bundlehub.get_bundle(name).as_json(), repo.path)
    assert bundlehub.get_bundle("acme/b-bundle").name == B
    assert (bundlehub.get_bundle(NAME).status, bundlehub.get_bundle(NAME).entries) == ("monorepo", (A, B))

    world.github[NAME].stars = 40
    world.reset_counts()
    assert served.json("update", "--all") == {"refreshed": 3, "failed": []}
    assert (len(world.github.requests), world.git.requests, bundlehub.get_bundle(A).stars) == (1, [], 40)

    world.github.rename(NAME, "other/name")
    world.github["other/name"].private = True
    assert [each["name"] for each in served.json("update", "acme/a-bundle")] == ["other/name:packages/a"]
    moved = bundlehub.get_bundle(B)
    assert (moved.name, moved.owner, moved.public) == ("other/name:packages/b", "other", False)


@embedded_only
def test_a_folders_page_or_package_adds_that_bundle_and_a_wrong_one_fails(hub, world, repo):
    page = f"{world.git.url}/{NAME}/tree/release/2.x/packages"
    assert [each["name"] for each in hub.json("add", f"{page}/b/src")] == [B]
    assert [each["name"] for each in hub.json("add", "acme/a-bundle")] == [A]
    assert "has no bundle in the folder" in hub.run("add", f"{page}/c", status=1).stderr
    hub.run("remove", f"{NAME}:packages/c", status=1)

    world.github.delete(NAME)
    hub.run("update", "--all")
    assert [(each.status, each.public) for each in map(bundlehub.get_bundle, (A, B))] == [("gone", False)] * 2


@embedded_only
@pytest.mark.parametrize("command", [("discover", "--source", "packagist"), ("update", "--all")])
def test_a_split_repository_is_the_entry_whenever_packagist_tells_of_it(hub, world, repo, command):
    for letter in "ab":
        world.bundle(f"acme/{letter}", package=f"acme/{letter}-bundle")
    world.list_on_packagist("acme/a-bundle", "acme/a")
    added = {each["name"]: each["status"] for each in hub.json("add", NAME)}
    assert added == {A: "rejected", B: "active", "acme/a": "active"}

    world.list_on_packagist("acme/b-bundle", "acme/b")
    hub.run(*command)
    hub.wait_until_idle()
    assert sorted(each.name for each in bundlehub.find_bundles()) == ["acme/a", "acme/b"]
    assert bundlehub.get_bundle("acme/b-bundle").name == "acme/b"


@embedded_only
def test_a_private_monorepos_names_stay_away_from_packagist_and_visitors(hub, world, repo):
    world.github[NAME].private = True
    world.git.private[NAME] = world.token
    hub.run("add", NAME, "--force")
    assert world.packagist.requests == [] and bundlehub.find_bundles(public_only=True).count() == 0
    assert bundlehub.find_bundles().count() == 2

    world.bundle("stranger/a", package="acme/a-bundle")
    world.list_on_packagist("acme/a-bundle", "stranger/a")
    hub.run("discover", "--source", "packagist")
    hub.run("update", NAME, "--force")
    assert statuses()[A] == "active"


@embedded_only
def test_what_an_earlier_release_stored_is_put_right_without_a_push(hub, world, repo, monkeypatch):
    hub.run("add", NAME)
    Bundle.delete().where(Bundle.parent.is_null(False)).execute()
    Bundle.update(status="active", rejection=None, score=10, folders={}).execute()
    execute = engine().execute_sql
    with monkeypatch.context() as patch:  # Only the step's change of data, as the columns are there.
        patch.setattr(engine(), "execute_sql", lambda sql: sql.startswith("UPDATE") and execute(sql))
        migration.migrate(engine())

    hub.run("update", "--all")
    assert statuses() == {NAME: "monorepo", A: "active", B: "active"}


def test_a_folder_may_go_break_and_come_back(box):
    box.index(NAME)
    box.repository(NAME, {**dict.fromkeys(package("a")), "packages/b/composer.json": "{"})
    assert box.index(NAME).entries == (B,)
    assert (statuses()[A], statuses()[B]) == ("gone", "active")
    box.repository(NAME, package("a"))
    assert box.index(A).status == "active"


def test_a_removed_entry_stays_out_until_it_is_added(box):
    box.index(NAME)
    remove(Bundle.get(name=A))
    refresh([Bundle.get(name=B).id], force=True)
    box.run()
    assert statuses() == {NAME: "monorepo", A: "removed", B: "active"}
    remove(Bundle.get(name=NAME))
    assert set(statuses().values()) == {"removed"}
    box.index(A)
    assert statuses() == {NAME: "monorepo", A: "active", B: "removed"}


@embedded_only
def test_a_packages_name_means_its_entry_alone_even_when_that_is_removed_or_gone(hub, world, repo):
    world.list_on_packagist("acme/a-bundle", NAME)
    hub.run("add", NAME)
    for _ in ("through Packagist", "through the alias that this leaves"):
        hub.run("remove", "acme/a-bundle")
        assert bundlehub.get_bundle("acme/a-bundle") is None
        assert [each["name"] for each in hub.json("add", "acme/a-bundle")] == [A]

    repo.commit(dict.fromkeys(package("a")))
    hub.run("update", NAME)
    hub.run("remove", "acme/a-bundle")
    hub.run("remove", "acme/a-bundle", status=1)
    assert statuses() == {NAME: "monorepo", A: "removed", B: "active"}


def test_a_hand_made_pipeline_does_every_entry_or_the_one_that_it_names(box):
    from bundlehub.actors import clone, contents, history, metadata, score

    (
        clone.message(NAME) | metadata.message() | contents.message() | history.message() | score.message()
    ).run()
    box.run()
    assert statuses() == {NAME: "monorepo", A: "active", B: "active"}
    assert not Run.count(Run.stage.is_null(False))

    box.repository(NAME, {"packages/a/README.md": "new", "packages/b/README.md": "new", **package("c")})
    assert score(clone("acme/a-bundle")) == A
    assert [bundlehub.get_bundle(name).readme for name in (A, B)] == ["new", "# b"]
    assert score(NAME) == NAME and bundlehub.get_bundle(B).readme == "new"
    assert bundlehub.get_bundle("acme/c-bundle").status == "active"
    with pytest.raises(NotABundle):
        score(f"{NAME}:packages/d")


def test_a_stages_paths_start_at_the_folder(box):
    box.index(NAME)
    view = bundlehub.open_bundle("acme/b-bundle")
    assert (view.read_file("README.md"), view.list_files()) == ("# b", ["README.md", "composer.json"])
    with view.checkout() as folder:
        assert sorted(path.name for path in folder.iterdir()) == view.list_files()


@pytest.mark.long
def test_adds_and_removals_from_many_processes_make_each_entry_once(hub, world, repo):
    world.list_on_packagist("acme/a-bundle", NAME)
    spellings = [NAME, A, "ACME/Mono", f"{world.git.url}/{NAME}/tree/main/packages/b", "acme/a-bundle"]
    hub.worker(processes=2)

    def race(*lines):
        start = "from bundlehub.actors import clone, score, update_bundle"
        racers = [hub.start("-c", f"{start}\nfor each in {spellings}: {line}") for line in lines]
        assert [racer.popen.wait(120) for racer in racers] == [0] * len(racers)
        hub.run("add", *spellings)
        hub.wait_until_idle()

    race("update_bundle.send(each)", "(clone.message(each) | score.message()).run()")
    assert sorted(each.name for each in Bundle.select()) == [NAME, A, B]
    assert (statuses(), hub.json("failures")) == ({NAME: "monorepo", A: "active", B: "active"}, [])

    hub.run("update", NAME, "--force", "--no-wait")
    remove(Bundle.get(name=B))
    hub.wait_until_idle()
    assert statuses() == {NAME: "monorepo", A: "active", B: "removed"}

    world.github.rename(NAME, "other/name")
    spellings.append("other/name")
    race("update_bundle.send(each)", "update_bundle.send(each, force=True)")
    names = ["other/name", "other/name:packages/a", "other/name:packages/b"]
    assert sorted(each.name for each in Bundle.select()) == names
    assert (list(map(statuses().get, names)), hub.json("failures")) == (["monorepo", "active", "active"], [])
