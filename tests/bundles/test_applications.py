import json
import threading

import pytest

import bundlehub
from bundlehub.bundles.pipeline.packagist_facts import refresh_advisories
from bundlehub.composer.lock import content_hash, read_lock
from bundlehub.models.bundles import exposures
from bundlehub.models.bundles.applications import Application, LockedPackage, stored_files
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.lookups import counts
from bundlehub.models.database import engine, transaction
from bundlehub.models.migrations import monorepos as migration
from bundlehub.models.queues.events import EventBatch, Subscription
from bundlehub.runtime.events.replay import next_batch
from bundlehub.settings import get_settings
from bundlehub.web import create_app
from tests.support.hub import wait_for
from tests.support.servers import embedded_only
from tests.web.test_serving import SECRET, signed

SHOP = "acme/shop"
FROM_PACKAGIST = {"notification-url": "https://packagist.org/downloads/"}


def files(twig="v3.8.0", *more, **manifest):
    require = {"php": ">=8.1", "symfony/framework-bundle": "6.4.*"}
    manifest = {"type": "project", "require": require, "require-dev": {"acme/foo-bundle": "^1"}, **manifest}
    lock = {
        "content-hash": content_hash(manifest),
        "packages": [
            {"name": "symfony/framework-bundle", "version": "v6.4.3", "require": {"php": "^8.2"}},
            {"name": "twig/twig", "version": twig, **FROM_PACKAGIST},
            *more,
        ],
        "packages-dev": [{"name": "acme/foo-bundle", "version": "v1.1.0"}],
    }
    return {"composer.json": json.dumps(manifest), "composer.lock": json.dumps(lock)}


def events():
    batches = EventBatch.select().order_by(EventBatch.id)
    return [event["data"] for batch in batches for event in json.loads(bytes(batch.events))]


def exposed():
    return [(each["name"], each["package"], each["version"], each["advisory"]["id"]) for each in events()]


def names():
    return [each.name for each in bundlehub.find_applications()]


@pytest.fixture
def shop(world, configure):
    configure(github_token=world.token)
    repo = world.repository(SHOP, files())
    world.github[SHOP].owner_type = "Organization"
    return repo


def test_an_exposure_is_told_once_whichever_is_new_and_an_unchanged_night_is_cheap(shop, served, world):
    Subscription.create(subscriber="test", events="application.exposed")
    world.packagist.advise("twig/twig", "OLD", "<3.9")
    world.packagist.advise("twig/twig", "LATER", ">=3.10,<3.11")
    world.packagist.add("twig/twig", "https://github.com/twigphp/Twig", type="library")
    (added,) = served.json("apps", "add", SHOP)
    assert (added["symfony"], added["php"], added["abandoned"]) == ("6.4", "8.2", [])
    assert exposed() == [(SHOP, "twig/twig", "v3.8.0", "OLD")]

    world.packagist.advise("twig/twig", "NEW", "<4")
    world.packagist.packages["twig/twig"]["abandoned"] = "twig/next"
    world.reset_counts()
    served.run("update", "--all")
    assert (len(world.github.requests), world.git.requests) == (1, [])
    assert {each.path.rstrip("/").rpartition("/")[2] for each in world.packagist.requests} == {
        "list.json",
        "security-advisories",
    }
    assert {key for each in world.packagist.requests for key in each.args} <= {
        "type",
        "fields[]",
        "updatedSince",
    }
    (found,) = bundlehub.find_applications()
    assert [each.replacement for each in found.abandoned] == ["twig/next"]

    for version in ("v3.10.0", "v3.8.0"):
        shop.commit(files(version))
        served.run("update", SHOP)
    assert [each[2:] for each in exposed()] == [("v3.8.0", "OLD"), ("v3.8.0", "NEW"), ("v3.10.0", "LATER")]

    EventBatch.add_replay("late", ["application.exposed"])
    replayed = json.loads(bytes(next_batch("late").events))
    assert sorted(each["data"]["advisory"]["id"] for each in replayed) == ["NEW", "OLD"]


@pytest.mark.parametrize("database", ["servers"], indirect=True)
def test_a_lock_and_an_advisory_that_are_stored_together_make_one_event(database, world):
    Subscription.create(subscriber="test", events="application.exposed")
    world.packagist.advise("twig/twig", "NEW", "<4")
    bundle = Bundle.create(name=SHOP, url="", on_github=True, trusted=True)

    def take_up_advisories():
        refresh_advisories(get_settings())
        engine().close()

    workers = [threading.Thread(target=take_up_advisories) for _ in range(3)]
    with transaction():
        facts = {"version": "3.8.0", "normalised": ["3.8.0.0"], "direct": True, "dev": False}
        LockedPackage.create(bundle=bundle, name="twig/twig", abandoned=False, **facts)
        exposures.announce_exposures([bundle.id])
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(0.5)  # Time enough to finish without seeing this package, were it not made to wait.
    for worker in workers:
        worker.join()
    assert exposed() == [(SHOP, "twig/twig", "3.8.0", "NEW")]
    assert names() == []  # It has no stored lock file.


@embedded_only
def test_an_organisations_applications_are_followed_and_no_others(hub, world, shop, configure):
    world.repository("stranger/shop", files())
    world.repository("acme/library", {"composer.json": "{}"})
    world.bundle().commit({"composer.lock": files()["composer.lock"]})
    for name in (SHOP, "stranger/shop"):
        world.list_on_packagist(name, name)
    hub.run("discover", "--source", "packagist")
    assert names() == []

    configure(sources_organisations=f"{world.git.url}/acme")
    hub.run("discover", "--source", "organisations")
    assert names() == [SHOP]

    hub.run("apps", "add", "acme/FooBundle")
    assert hub.json("apps", "--using", "Acme/Foo-Bundle")[1] == {
        "name": SHOP,
        "package": "acme/foo-bundle",
        "version": "v1.1.0",
        "direct": True,
        "dev": True,
    }
    hub.run("apps", "remove", SHOP, "acme/FooBundle")
    hub.run("discover", "--source", "organisations")
    assert names() == [] and not LockedPackage.select().exists()
    assert [each.name for each in bundlehub.find_bundles()] == ["acme/FooBundle"]


@embedded_only
def test_what_an_earlier_release_rejected_is_followed_without_a_push(
    hub, world, shop, configure, monkeypatch
):
    configure(sources_organisations=f"{world.git.url}/acme")
    hub.run("discover", "--source", "organisations")
    Application.delete().execute()
    Bundle.update(is_application=None).execute()
    execute = engine().execute_sql
    with monkeypatch.context() as patch:
        patch.setattr(engine(), "execute_sql", lambda sql: sql.startswith("UPDATE") and execute(sql))
        migration.migrate(engine())
    hub.run("update", "--all")
    assert names() == [SHOP]


@embedded_only
def test_a_broken_or_huge_lock_keeps_the_last_facts_and_a_removed_one_ends_the_listing(
    hub, world, shop, configure
):
    configure(limits_file_mb=0.01)
    hub.run("apps", "add", SHOP)
    for content, cause in (("<<<<<<< HEAD", "the lock file is"), (" " * 20_000, "limits.file_mb")):
        shop.commit({"composer.lock": content})
        assert cause in hub.run("update", SHOP, status=1).stderr
        (found,) = bundlehub.find_applications()
        assert found.symfony == "6.4" and cause in found.problem
    shop.commit({"composer.lock": None})
    assert "has no composer.lock" in hub.run("apps", "add", SHOP, status=1).stderr
    assert names() == [] and bundlehub.find_uses("twig/twig") == []


@embedded_only
def test_an_application_that_we_may_no_longer_read_stays_listed_and_is_not_planned(hub, world, shop):
    world.github[SHOP].private = True
    hub.run("apps", "add", SHOP)
    world.github.delete(SHOP)  # A token that has lost access gets the same answers.
    hub.run("update", "--all", status=1)
    (found,) = bundlehub.find_applications()
    assert found.symfony == "6.4" and "lost access" in found.problem
    assert "lost access" in hub.run("upgrade", "--all", "--to", "6.4", status=2).stderr

    world.github.restore(SHOP)
    hub.run("update", "--all")
    assert bundlehub.find_applications()[0].problem is None


@embedded_only
def test_an_application_that_is_added_under_two_names_is_listed_and_exposed_once(hub, world, shop):
    Subscription.create(subscriber="test", events="application.exposed")
    world.packagist.advise("twig/twig", "OLD", "<3.9")
    hub.run("add", SHOP)
    world.github.rename(SHOP, "acme/store")
    hub.run("apps", "add", "acme/store")
    assert names() == ["acme/store"]
    world.github.rename("acme/store", "acme/market")
    hub.run("apps", "add", "acme/market")
    assert names() == ["acme/market"] and len(exposed()) == 1


@embedded_only
@pytest.mark.parametrize("by_subscribing", [False, True])
def test_a_disabled_packagist_is_not_asked_until_the_user_wants_exposures(
    hub, world, shop, configure, by_subscribing
):
    configure(sources_organisations=f"{world.git.url}/acme", sources_disabled="packagist")
    world.packagist.advise("twig/twig", "OLD", "<3.9")
    hub.run("discover", "--source", "organisations")
    hub.run("update", "--all")
    assert names() == [SHOP] and world.packagist.requests == []
    assert "source is disabled" in hub.run("apps").stderr

    if by_subscribing:
        Subscription.create(subscriber="test", events="application.exposed")
    hub.run(*(("update", "--all") if by_subscribing else ("apps", "add", SHOP)))
    assert [each.id for each in bundlehub.find_applications()[0].advisories] == ["OLD"]


@embedded_only
def test_no_credential_is_stored_and_a_strangers_package_of_the_same_name_says_nothing(hub, world, shop):
    urls = ["https://me:hush@git.example.org/acme/core.git", "https://example.org/a.zip?token=hush"]
    core = {"name": "acme/core", "version": "1.0.0", "source": {"url": urls[0]}, "dist": {"url": urls[1]}}
    options = {"http": {"header": ["X-Key: hush"]}}
    repositories = [{"type": "vcs", "url": url} for url in (urls[0], "ssh://git@example.org/a.git")]
    repositories.append({"type": "composer", "url": "https://hush@example.org", "options": options})
    config = {"github-oauth": {"github.com": "hush"}, "platform": {"php": "8.3.1"}}
    shop.commit(
        files("v3.8.0", core | {"transport-options": options}, repositories=repositories, config=config)
    )
    world.packagist.add("acme/core", "https://github.com/stranger/core", "stranger/trap", type="library")

    (added,) = hub.json("apps", "add", SHOP)

    (stored,) = stored_files()
    assert (added["php"], added["abandoned"]) == ("8.3", [])
    assert b"hush" not in stored.composer_json + stored.composer_lock
    manifest = json.loads(stored.composer_json)
    kept = [each["url"] for each in manifest["repositories"][:2]]
    assert kept == ["https://git.example.org/acme/core.git", "ssh://git@example.org/a.git"]
    assert read_lock(stored.composer_lock, 20).was_written_for(manifest)


@embedded_only
def test_colleagues_see_a_public_repositorys_application_and_visitors_do_not(hub, world, shop, configure):
    configure(web_colleague_password="colleague-password", web_webhook_secret=SECRET)
    Subscription.create(subscriber="test", events="bundle.status_changed application.exposed")
    world.packagist.advise("twig/twig", "OLD", "<3.9")
    hub.run("apps", "add", SHOP)
    assert [each["public"] for each in events()] == [False, False]
    world.bundle()
    hub.run("add", "acme/FooBundle")
    assert counts() == {"active": 1} and not bundlehub.find_bundles(status="rejected", public_only=True)

    client = create_app().test_client()
    pages = ["/applications", f"/applications/{SHOP}", "/applications?using=twig/twig"]
    for path in (*pages, "/bundles/acme/FooBundle"):
        assert SHOP in client.get(path, auth=("", "colleague-password")).text
    assert {client.get(path).status_code for path in (*pages, f"/badges/{SHOP}.svg")} == {404}
    for path in ("/", "/bundles/acme/FooBundle", "/owners/acme", "/feed.atom", "/api/bundles"):
        assert SHOP not in (text := client.get(path).text) and "/applications" not in text
    ours, missing = (client.get(f"/add/progress/stages?repository={name}").text for name in (SHOP, "a/b"))
    assert ours.replace(SHOP, "a/b") == missing


@pytest.mark.long
@embedded_only
def test_a_webhook_reads_the_new_lock(hub, world, shop, configure):
    configure(web_webhook_secret=SECRET)
    world.github[SHOP].private = True
    hub.run("apps", "add", SHOP)
    shop.commit(files("v3.20.0"))
    hub.worker()
    request = signed(json.dumps({"repository": {"full_name": SHOP}}))
    hub.python(
        "from bundlehub.web import create_app\n"
        f"assert create_app().test_client().post('/webhooks/github', **{request!r}).status_code == 202"
    )
    wait_for(lambda: bundlehub.find_uses("twig/twig")[0].version == "v3.20.0", 20)
