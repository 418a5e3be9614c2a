import pytest

from tests.support.hub import wait_for
from tests.support.posts import FakeFeed, FakeMastodon, FakeSearxng, FakeX

UNFINDABLE = {"topics": (), "language": "C"}


def names(hub):
    return sorted(row["name"] for row in hub.json("list"))


def test_every_source_adds_its_finds_and_a_failing_one_stops_no_other(hub, world, configure):
    fakes = {"mastodon": FakeMastodon(), "x": FakeX(), "searxng": FakeSearxng(), "feed": FakeFeed()}
    url = world.git.url
    for prefix, fake in fakes.items():
        world.git.mount(f"/{prefix}", _under(prefix, fake))
    for name in ("Listed", "Tooted", "Tweeted", "Searched", "Blogged", "Own"):
        world.bundle(f"acme/{name}Bundle", facts=UNFINDABLE)
    world.bundle("acme/TopicalBundle")
    world.list_on_packagist("acme/listed-bundle", "acme/ListedBundle")
    fakes["mastodon"].post(f"{url}/acme/TootedBundle/releases/tag/v1", f"{url}/acme/ListedBundle")
    fakes["x"].post(f"{url}/acme/TweetedBundle", "https://elsewhere.example/acme/StrayBundle")
    fakes["searxng"].add(f"{url}/acme/SearchedBundle")
    fakes["feed"].add("https://blog.example/post", f'<a href="{url}/acme/BloggedBundle">it</a>')
    code = f"""
        from bundlehub import source

        @source
        def own(cursor):
            cursor["runs"] = cursor.get("runs", 0) + 1
            yield from ["acme/OwnBundle", {str(world.root / "acme/OwnBundle.git")!r}]

        @source(max_retries=0)
        def broken():
            raise RuntimeError("no luck")
    """
    hub.write("mine.py", code)
    settings = {f"{name}_url": f"{url}/{name}" for name in ("mastodon", "x", "searxng")}
    settings |= {"x_token": fakes["x"].token, "feeds": [f"{url}/feed/rss"]}
    hub.write_settings(modules=["mine"], sources=settings)
    hub.worker()

    done = hub.run("discover", status=1)

    assert done.stderr == "error: source broken: RuntimeError: no luck\n"
    finders = {name[5:-6]: sorted(hub.json("show", name)["found_by"]) for name in names(hub)}
    assert finders == {
        "Listed": ["mastodon", "packagist"],
        "Tooted": ["mastodon"],
        "Tweeted": ["x"],
        "Searched": ["searxng"],
        "Blogged": ["feeds"],
        "Topical": ["github"],
        "Own": ["own"],
    }
    assert hub.json("list", "--status=pending", "--status=gone") == []
    assert [failure["body"] for failure in hub.json("failures")] == ["broken"]


def _under(prefix, app):
    def mounted(environ, start_response):
        return app({**environ, "PATH_INFO": environ["PATH_INFO"].removeprefix(f"/{prefix}")}, start_response)

    return mounted


def test_a_dry_run_names_what_is_new_and_adds_nothing(served, world):
    world.bundle("acme/KnownBundle")
    world.bundle("acme/NewBundle")
    world.list_on_packagist("acme/new-bundle", "acme/NewBundle")
    served.run("add", "acme/KnownBundle")

    assert served.json("discover", "--dry-run") == ["acme/NewBundle"]
    assert served.json("discover", "--dry-run", "--source", "packagist") == ["acme/NewBundle"]
    assert served.json("list", "--status=pending") == []
    assert "no source 'nope'" in served.run("discover", "--source", "nope", status=2).stderr


def test_packagist_decides_who_owns_a_name_and_feeds_the_score(served, world):
    world.bundle("copycat/FooBundle", facts={"stars": 900}, package="acme/foo-bundle")
    world.bundle("acme/FooBundle")
    served.run("add", "copycat/FooBundle", "acme/FooBundle")
    before = served.json("show", "acme/FooBundle")["score"]
    listing = world.list_on_packagist("acme/foo-bundle", "acme/FooBundle", downloads=400_000)

    served.run("discover", "--source", "packagist")

    shown = served.json("show", "acme/foo-bundle")
    assert (shown["name"], shown["downloads"]) == ("acme/FooBundle", 400_000)
    assert shown["score"] > before
    assert served.json("show", "copycat/FooBundle")["package"] is None

    listing["abandoned"] = "acme/bar-bundle"
    world.reset_counts()
    served.run("discover", "--source", "packagist")

    shown = served.json("show", "acme/foo-bundle")
    assert (shown["status"], shown["replacement"]) == ("abandoned", "acme/bar-bundle")
    assert {request.path for request in world.packagist.requests} == {
        "/packagist/packages/list.json",
        "/packagist/api/security-advisories/",
    }


@pytest.mark.parametrize("token", [True, False])
def test_a_rejected_repository_is_read_again_only_after_it_changes(hub, world, configure, token):
    configure(github_token=world.token if token else "")
    world.github.set_quota("search", 100)  # Three nights take more than a minute's anonymous searches.
    repo = world.repository("acme/LaterBundle", {"README.md": "soon"})
    hub.worker()
    hub.run("schedule", "--once")
    assert hub.json("show", "acme/LaterBundle")["status"] == "rejected"
    world.reset_counts()

    hub.run("schedule", "--once")

    assert len(world.git.requests) <= (0 if token else 1)
    assert world.github.counts["core"] == 0
    repo.commit({"composer.json": '{"type": "symfony-bundle"}'})
    hub.run("schedule", "--once")
    assert names(hub) == ["acme/LaterBundle"]


def test_a_search_goes_on_where_its_quota_stopped_it(hub, world, configure):
    configure(github_token=world.token)
    hub.write_settings(sources={"github_queries": ["topic:symfony-bundle"], "disabled": ["packagist"]})
    for number in range(250):
        world.github.add(f"acme/N{number}")
    hub.worker()
    world.github.set_quota("search", 2, reset_in=3)

    hub.run("discover", "--no-wait")

    wait_for(lambda: len(hub.json("list", "--status=gone", "--status=pending")) == 250)
    searches = [request.status for request in world.github.requests if "search" in request.path]
    assert searches == [200] * 4  # Three pages, and one search for forks.
