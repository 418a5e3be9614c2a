import pytest

from bundlehub.models.bundles.bundle import Bundle, Owner
from bundlehub.models.bundles.scores import ScorePoint
from tests.support.hub import wait_for

NAME = "acme/FooBundle"


@pytest.fixture(params=["token", "no token"])
def either(request, world, configure):
    if request.param == "token":
        configure(github_token=world.token)


def test_every_spelling_from_many_processes_makes_one_bundle_and_one_owner(hub, world):
    world.bundle()
    world.bundle("acme/BarBundle")
    url, host = world.git.url, world.git.host.partition(":")[0]
    spellings = [NAME, "ACME/foobundle", f"{url}/{NAME}.git", f"{url}/{NAME}/tree/main#readme"]
    spellings += [f"git@{host}:{NAME}.git", "Acme/BarBundle"]
    send = f"from bundlehub.actors import update_bundle\nfor each in {spellings}: update_bundle.send(each)"

    # The database does not exist yet, so these also race to migrate it.
    hub.worker(processes=2, wait=False)
    senders = [hub.start("-c", send) for _ in range(2)]
    senders += [hub.start("-m", "bundlehub", "add", "--no-wait", each) for each in spellings]

    assert [sender.popen.wait(120) for sender in senders] == [0] * len(senders)
    hub.run("add", NAME, "acme/BarBundle")
    hub.wait_until_idle()
    assert sorted(row["name"] for row in hub.json("list")) == ["acme/BarBundle", NAME]
    assert (Bundle.select().count(), Owner.select().count(), hub.json("failures")) == (2, 1, [])


def test_a_transfer_keeps_the_bundle_its_history_and_its_old_name(either, served, world):
    world.bundle()
    served.run("add", NAME)
    ScorePoint.create(bundle=Bundle.get().id, day="2020-01-01", score=1)
    world.github.rename(NAME, "other/BarBundle")

    served.run("update", "--all")

    shown = served.json("show", NAME)
    assert (shown["name"], shown["status"], shown["aliases"]) == ("other/BarBundle", "active", [NAME])
    assert [owner.login for owner in Owner.select()] == ["other"]
    assert (Bundle.select().count(), ScorePoint.select().count()) == (1, 2)


def test_adding_the_new_name_of_a_known_bundle_makes_no_second_one(either, served, world):
    world.bundle()
    served.run("add", NAME)
    first = Bundle.get().id
    world.github.rename(NAME, "acme/BarBundle")

    (added,) = served.json("add", "acme/BarBundle")

    assert (added["name"], added["status"]) == ("acme/BarBundle", "active")
    assert [bundle.id for bundle in Bundle.select()] == [first]


@pytest.mark.parametrize("rename_is_known", [True, False])
def test_a_new_repository_under_an_old_name_is_another_bundle(either, served, world, rename_is_known):
    old = world.bundle().head
    served.run("add", NAME)
    world.github.rename(NAME, "acme/BarBundle")
    if rename_is_known:
        served.run("update", "--all")
    new = world.bundle(files={"README.md": "the newcomer"}).head

    served.run("add", NAME)
    served.wait_until_idle()

    heads = {
        row["name"]: served.json("show", row["name"])["commits"][0]["sha"] for row in served.json("list")
    }
    assert heads == {"acme/BarBundle": old, NAME: new}


def test_a_deleted_repository_is_gone_with_its_data_and_comes_back(either, served, world):
    world.bundle(facts={"stars": 9})
    served.run("add", NAME)
    world.github.delete(NAME)

    served.run("update", "--all")

    shown = served.json("show", NAME)
    assert (shown["status"], shown["stars"], len(shown["tags"]), shown["public"]) == ("gone", 9, 2, False)
    assert served.json("list") == served.json("failures") == []

    world.github.restore(NAME)
    served.run("update", "--all")
    assert served.json("show", NAME)["status"] == "active"


def test_a_gone_bundle_keeps_its_data_when_a_newcomer_takes_its_name(either, served, world):
    world.bundle(files={"README.md": "the first"})
    served.run("add", NAME)
    first = Bundle.get().id
    world.github.delete(NAME)
    served.run("update", "--all")
    world.bundle(files={"README.md": "the newcomer"})

    served.run("add", NAME)
    served.run("update", "--all")

    assert served.json("show", NAME)["readme"] == "the newcomer"
    assert Bundle.get_by_id(first).status == "gone"
    assert Bundle.get_by_id(first).traits["readme_bytes"] == len("the first")


@pytest.mark.parametrize("fault", ["bad token", "outage"])
def test_neither_a_bad_token_nor_an_outage_marks_anything_gone(hub, world, configure, fault):
    world.bundle(facts={"private": True})
    world.git.private[NAME] = world.token
    configure(github_token=world.token)
    hub.worker()
    hub.run("add", NAME)
    world.git.private[NAME] = "another"
    if fault == "outage":
        world.github.down = 404  # A proxy's page, not GitHub's answer.
    else:
        world.github.tokens.clear()

    hub.run("update", NAME, status=1)
    hub.run("update", "--all", status=1)

    assert hub.json("show", NAME)["status"] == "active"


def test_a_removed_bundle_stays_out_even_under_a_new_name_until_it_is_added(hub, world, configure):
    configure(github_token=world.token)
    world.bundle()
    hub.worker()
    hub.run("add", NAME)
    hub.run("remove", "acme/foo-bundle")
    world.list_on_packagist("acme/foo-bundle", NAME)
    world.github.rename(NAME, "acme/BarBundle")

    hub.run("schedule", "--once")

    assert hub.json("list", *(f"--status={each}" for each in ("active", "pending", "gone"))) == []
    hub.run("show", NAME, status=1)
    hub.run("add", "acme/BarBundle")
    assert [row["name"] for row in hub.json("list")] == ["acme/BarBundle"]


def test_an_overtaken_run_cannot_overwrite_newer_facts(hub, world):
    repo = world.bundle()
    hub.write(
        "slow.py",
        """
        import pathlib, time
        from bundlehub import stage

        @stage(after="clone")
        def seen(bundle):
            head = bundle.head
            if not pathlib.Path("first").exists():
                pathlib.Path("first").touch()
                while not pathlib.Path("release").exists():
                    time.sleep(0.02)
            return head
        """,
    )
    worker = hub.worker("slow")
    hub.run("add", NAME, "--no-wait")
    wait_for((hub.folder / "first").exists)
    newer = repo.commit({"README.md": "newer"})
    hub.run("update", NAME)

    (hub.folder / "release").touch()
    worker.stop()

    shown = hub.json("show", NAME)
    assert (shown["extras"], shown["readme"], shown["stage"]) == ({"seen": newer}, "newer", None)


def test_a_hand_added_twin_of_a_removed_bundle_stays_when_github_unmasks_it(served, world):
    world.bundle()
    served.run("add", NAME)
    served.run("remove", NAME, "acme/unknown", status=1)
    world.github.rename(NAME, "acme/BarBundle")
    world.github.down = True
    served.run("add", "acme/BarBundle", status=1)
    world.github.down = False

    served.run("update", "acme/BarBundle")

    assert [bundle.status for bundle in Bundle.select()] == ["active"]


def test_with_github_out_of_reach_a_newcomer_waits_and_what_a_stranger_fetched_is_published(served, world):
    world.bundle(files={"README.md": "the first"})
    moved = world.bundle("acme/BarBundle")
    served.run("add", NAME, "acme/BarBundle")
    world.github.delete(NAME)
    world.bundle(files={"README.md": "the newcomer"})
    moved.commit({"README.md": "open to all"})
    world.github.set_quota("core", 0, reset_in=7200)

    served.run("update", NAME, "acme/BarBundle", status=1)

    assert served.json("show", NAME)["readme"] == "the first"
    shown = served.json("show", "acme/BarBundle")
    assert (shown["readme"], shown["public"]) == ("open to all", True)


def test_the_night_repairs_what_a_bad_token_kept_from_being_fetched(hub, world, configure):
    configure(github_token=world.token)
    hub.worker()
    repo = world.bundle(facts={"private": True})
    world.git.private[NAME] = world.token
    hub.run("add", NAME)
    head = repo.commit({})
    world.git.private[NAME], world.github.tokens = "another", set()
    hub.run("update", NAME, status=1)
    world.git.private[NAME], world.github.tokens = world.token, {world.token}

    hub.run("update", "--all")

    assert (hub.json("show", NAME)["head"], hub.json("failures")) == (head, [])
