from bundlehub.bundles.git.builder import Symlink
from bundlehub.models.bundles.scores import ScorePoint
from tests.support.repos import bundle_class, composer_json, days_ago, make_bundle

NAME = "acme/FooBundle"


def test_a_bundle_comes_out_cloned_described_read_and_scored(served, world):
    facts = {
        "stars": 50,
        "forks": 4,
        "watchers": 7,
        "description": "From GitHub",
        "homepage": "https://a.example",
    }
    repo = world.bundle(facts=facts, files={"README.md": None, ".github/readme.rst": "Foo\n===\n"})
    repo.commit({"composer.json": composer_json("acme/foo-bundle", "^7.4")})
    repo.tag("v2.0.0-beta1")
    repo.tag("nightly")

    served.run("add", NAME)

    shown = served.json("show", "acme/foo-bundle")
    assert (shown["name"], shown["status"], shown["owner"]) == (NAME, "active", "acme")
    assert {key: shown[key] for key in facts} == facts
    assert shown["readme"] == "Foo\n===\n"
    assert [commit["sha"] for commit in shown["commits"]] == repo.git("rev-list", "HEAD").split()
    assert [(tag["name"], tag["version"]) for tag in shown["tags"]] == [
        ("v2.0.0-beta1", "2.0.0-beta1"),
        ("v1.1.0", "1.1.0"),
        ("v1.0.0", "1.0.0"),
        ("nightly", None),
    ]
    assert shown["tags"][0]["symfony"] == ["7.4"]
    assert shown["tags"][1]["symfony"] == ["6.4", "7.0", "7.1", "7.2", "7.3", "7.4"]
    assert shown["latest"] == "v1.1.0"
    assert 0 < shown["score"] == sum(detail["points"] for detail in shown["score_details"])
    assert [row["name"] for row in served.json("list")] == [NAME]


def test_an_update_follows_a_force_push_a_new_default_branch_and_changed_tags(served, world):
    repo = world.bundle()
    served.run("add", NAME)
    repo.force_push({"README.md": "rewritten"})
    head = repo.commit({"docs/intro.md": "linked", "README.md": Symlink("docs/intro.md")}, branch="next")
    repo.set_default_branch("next")
    repo.tag("v1.0.0")
    repo.delete_tag("v1.1.0")

    served.run("update", NAME)

    shown = served.json("show", NAME)
    assert (shown["branch"], shown["readme"]) == ("next", "linked")
    assert [commit["sha"] for commit in shown["commits"]] == repo.git("rev-list", "HEAD").split()
    assert [(tag["name"], tag["sha"]) for tag in shown["tags"]] == [("v1.0.0", head)]
    assert ScorePoint.select().count() == 1


def test_each_bad_repository_gets_one_line_and_stops_no_other(served, world, tmp_path):
    world.bundle()
    world.repository("acme/empty")
    world.repository("acme/library", {"composer.json": composer_json("acme/library", type="library")})
    world.repository("acme/OldBundle", {"AcmeOldBundle.php": bundle_class("AcmeOldBundle")})
    world.bundle("acme/BrokenBundle", files={"composer.json": "{oops"})
    world.bundle("acme/DownBundle")
    world.git.fault = lambda request: "reset" if "DownBundle" in request.path else None
    local = make_bundle(tmp_path / "disk", "acme/LocalBundle").path
    names = ["empty", "library", "OldBundle", "BrokenBundle", "DownBundle", "missing"]

    done = served.run("add", "no reference", NAME, local, *(f"acme/{name}" for name in names), status=1)

    lines = done.stderr.splitlines()
    for subject, words in {
        "no reference": "give OWNER/NAME",
        "acme/empty": "is empty",
        "acme/library": "is not a bundle",
        "acme/BrokenBundle": "composer.json is not valid JSON",
        "acme/DownBundle": "tries again",
        "acme/missing": "does not exist",
    }.items():
        assert [words in line for line in lines if subject in line] == [True], done.stderr
    listed = {row["name"]: row["stars"] for row in served.json("list")}
    assert listed == {NAME: 0, "acme/OldBundle": 0, "acme/BrokenBundle": 0, str(local): None}
    assert served.json("show", "acme/library")["status"] == "rejected"


def test_odd_bytes_in_a_readme_or_commit_do_not_fail_the_bundle(served, world):
    repo = world.bundle(files={"README.md": b"caf\xe9 \x00 \x1b[2J"})
    repo.commit({}, "Clear \x1b[2J the screen")

    served.run("add", NAME)

    assert served.json("show", NAME)["readme"] == "caf\ufffd \x00 \x1b[2J"
    assert "\x1b" not in served.run("show", NAME).stdout


def test_known_facts_outlive_an_outage_of_the_api(served, world):
    repo = world.bundle(facts={"stars": 120})
    served.run("add", NAME)
    head = repo.commit({})
    world.github.down = True

    assert "metadata" in served.run("update", NAME, status=1).stderr

    shown = served.json("show", NAME)
    assert (shown["status"], shown["stars"], shown["head"]) == ("active", 120, head)
    assert "503" in shown["last_error"]


def test_a_maintained_small_bundle_outranks_an_abandoned_famous_one(served, world):
    world.bundle("acme/SmallBundle", facts={"stars": 50})
    world.bundle("acme/ArchivedBundle", facts={"stars": 3000, "archived": True})
    world.bundle("acme/ReplacedBundle", facts={"stars": 3000}, abandoned="acme/small-bundle")

    served.run("add", "acme/ArchivedBundle", "acme/SmallBundle", "acme/ReplacedBundle")

    assert [row["status"] for row in served.json("list")] == ["active", "abandoned", "abandoned"]
    assert served.json("show", "acme/ReplacedBundle")["replacement"] == "acme/small-bundle"


def test_a_private_repository_is_read_with_the_token_which_is_stored_nowhere(hub, world, configure):
    configure(github_token=world.token)
    world.bundle(facts={"private": True})
    world.git.private[NAME] = world.token
    worker = hub.worker()

    url = world.git.url.replace("://", f"://user:{world.token}@")
    done = hub.run("add", f"{url}/{NAME}.git")

    shown = hub.run("show", NAME, "--json").stdout
    assert '"status": "active"' in shown and '"public": false' in shown
    stored = b"".join(path.read_bytes() for path in (hub.folder / "home").rglob("*") if path.is_file())
    assert world.token not in done.stdout + done.stderr + shown + worker.log + stored.decode("latin-1")


def test_a_repository_past_a_limit_is_refused_with_the_reason(hub, world, configure):
    configure(limits_tags=2)
    world.bundle("acme/BigBundle", tags=("1.0", "1.1", "1.2"))
    world.bundle()
    worker = hub.worker()

    hub.run("add", "acme/BigBundle", NAME, status=1)

    (failure,) = hub.json("failures")
    assert failure["body"] == "acme/BigBundle" and "limits.tags" in failure["reason"]
    assert [row["name"] for row in hub.json("list")] == [NAME]

    worker.kill()
    configure(limits_tags=3)
    hub.worker()
    hub.run("failures", "retry")
    hub.wait_until_idle()
    assert (len(hub.json("list")), hub.json("failures")) == (2, [])


def test_workers_that_share_no_disk_finish_each_others_runs(hub, world, tmp_path):
    names = [f"acme/N{number}Bundle" for number in range(6)]
    heads = {name: world.bundle(name).head for name in names}
    for machine in "ab":
        # The embedded broker lives in the home, so there the two share all but the git cache's contents.
        hub.worker(threads=1, env={"BUNDLEHUB_HOME": str(tmp_path / machine)} if hub.on_servers else None)

    hub.run("add", *names)

    assert {name: hub.json("show", name)["commits"][0]["sha"] for name in names} == heads


def test_an_old_open_constraint_allows_a_new_symfony_without_declaring_it(served, world):
    repo = world.bundle(symfony=">=2.1", tags=())
    repo.tag("v0.1.0", annotated=True, date=days_ago(365 * 13))
    served.run("add", NAME)
    (old,) = served.json("show", NAME)["tags"]
    assert "8.0" in old["symfony"] and "8.0" not in old["declared"]
