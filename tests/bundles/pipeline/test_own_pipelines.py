"""Pipelines that users compose themselves, and stages that they send or call alone."""

import json

import pytest

from tests.support.hub import wait_for
from tests.support.servers import embedded_only
from tests.support.users import redis_namespace

NAME = "acme/FooBundle"
MINE = """
    import json, pathlib, bundlehub, dramatiq
    from bundlehub.actors import app, broker, clone, contents, history, metadata, score

    @dramatiq.actor(queue_name=clone.queue_name)
    def audit(name):
        with open("audited", "a") as notes:
            print(json.loads(bundlehub.open_bundle(name).read_file("composer.json"))["name"], file=notes)
        return name

    @bundlehub.stage(after="history")
    @dramatiq.actor(max_retries=0)
    def copy(bundle):
        return pathlib.Path("text").read_text()

    def whole(reference):
        first = clone.message(reference) | metadata.message() | contents.message() | history.message()
        return first | audit.message() | copy.message() | score.message()
"""
DIFFERS_BY_RUN = ("name", "url", "added_at", "last_success", "stages")


def audited(hub):
    return (hub.folder / "audited").read_text().split() if (hub.folder / "audited").exists() else []


@pytest.fixture
def mine(hub, world):
    hub.write("mine.py", MINE)
    hub.write("text", "kept")
    hub.write_settings(modules=["mine"])
    return hub


def test_a_hand_made_pipeline_stores_what_add_does_and_ends_at_what_is_no_bundle(mine, world):
    world.bundle(facts={"stars": 7})
    world.repository("acme/library", {"composer.json": '{"name": "acme/library"}'})
    worker = mine.worker()

    mine.python(f"from mine import whole\nfor name in ('acme/library', *[{NAME!r}] * 3): whole(name).run()")

    wait_for(lambda: worker.log.count("scored") == 3 and "the pipeline ends" in worker.log)
    by_hand = mine.json("show", NAME)
    assert [each["name"] for each in by_hand["stages"]] == [
        "clone",
        "metadata",
        "contents",
        "history",
        "copy",
        "score",
    ]
    assert (by_hand["stars"], by_hand["extras"], audited(mine)) == (
        7,
        {"copy": "kept"},
        ["acme/foo-bundle"] * 3,
    )
    assert [each["name"] for each in mine.json("list", "--status", "rejected")] == ["acme/library"]
    assert mine.json("failures") == [] and "has been discarded" not in worker.log
    mine.run("remove", NAME)
    mine.run("add", NAME)
    added = mine.json("show", NAME)
    assert by_hand["last_success"] and added | {key: by_hand[key] for key in DIFFERS_BY_RUN} == by_hand


@embedded_only
def test_a_failure_keeps_the_traceback_and_a_retry_goes_on_with_the_rest(mine, world):
    world.bundle()
    (mine.folder / "text").unlink()
    mine.worker()

    mine.python(f"from mine import whole; whole({NAME!r}).run()")

    (failure,) = wait_for(lambda: mine.json("failures"))
    assert failure["reason"].startswith(f"{NAME}: copy: FileNotFoundError")
    assert (
        'mine.py", line' in failure["traceback"]
        and "in copy" in mine.run("failures", "show", failure["id"]).stdout
    )
    wait_for(lambda: "FileNotFoundError" in (mine.json("show", NAME)["stages"][-1]["error"] or ""))
    mine.write("text", "back")
    mine.run("failures", "retry")
    wait_for(lambda: mine.json("list"))
    assert not any(each["error"] for each in mine.json("show", NAME)["stages"])


@embedded_only
def test_groups_and_results_work_on_a_hosts_broker(hub, world):
    world.bundle()
    world.bundle("acme/BarBundle", facts={"stars": 3})
    world.repository("acme/library", {"composer.json": '{"name": "acme/library"}'})
    code = """
        import json, os, queue, dramatiq
        from dramatiq.brokers.redis import RedisBroker
        from dramatiq.middleware import GroupCallbacks
        from dramatiq.rate_limits.backends import StubBackend as Barriers
        from dramatiq.results import Results
        from dramatiq.results.backends import StubBackend

        broker = RedisBroker(url=os.environ["REDIS"], namespace=os.environ["BUNDLEHUB_NAMESPACE"])
        broker.add_middleware(Results(backend=StubBackend()))
        broker.add_middleware(GroupCallbacks(Barriers()))
        dramatiq.set_broker(broker)
        from bundlehub.actors import app, clone, metadata, score
        heard = queue.Queue()
        done = dramatiq.actor(lambda: heard.put("all"), actor_name="done")

        with app.local_worker():
            names = ["acme/FooBundle", "acme/BarBundle"]
            group = dramatiq.group(map(metadata.message, names)).run()
            results = list(group.get_results(block=True, timeout=60_000))
            names.append("acme/library")
            group = dramatiq.group(clone.message(each) | score.message() | clone.message() for each in names)
            group.add_completion_callback(done.message())
            group.run()
            print(json.dumps([results, heard.get(timeout=60)]))
    """

    with redis_namespace(hub.namespace) as url:
        assert json.loads(hub.python(code, env={"REDIS": url})) == [[NAME, "acme/BarBundle"], "all"]
    assert [(each["name"], each["stars"]) for each in hub.json("list")][0] == ("acme/BarBundle", 3)


@embedded_only
def test_a_called_stage_runs_at_once_and_raises_why_it_cannot(hub, world):
    world.bundle()
    world.list_on_packagist("other/package-name", NAME)
    world.repository("acme/library", {"composer.json": '{"name": "acme/library"}'})
    code = """
        import bundlehub
        from bundlehub.actors import clone, score
        print(clone("other/package-name"), score(bundle="ACME/foobundle"), bundlehub.find_bundles().count())
        for given in (*["acme/library"] * 2, *["acme/MissingBundle"] * 2, "no name", None):
            try:
                score(given)
            except bundlehub.errors.BundlehubError as error:
                print(type(error).__name__)
    """

    assert hub.python(code).split() == [
        *(NAME, NAME, "1"),
        *("NotABundle", "NotABundle", "RepositoryNotFound", "RepositoryNotFound", "BadReference", "BadInput"),
    ]


@embedded_only
def test_new_commits_are_not_shown_before_the_host_says_that_they_are_public(hub, world, configure):
    configure(github_token=world.token)
    repo = world.bundle()
    hub.run("add", NAME)
    world.github[NAME].private = True
    repo.commit({"README.md": "secret"})

    hub.python(f"from bundlehub.actors import clone, score; score(clone({NAME!r}))")

    shown = hub.json("show", NAME)
    assert (shown["readme"], shown["public"]) == ("secret", False)


# Each case holds one job between its question and its write, until another job has stored a change.
RACE = """
    import os, pathlib, time, bundlehub
    from bundlehub.actors import clone, contents, history, metadata, score
    from bundlehub.bundles.git import Repository
    from bundlehub.bundles.hosts.github.client import GitHubClient
    from bundlehub.errors import BundlehubError
    from contextlib import suppress

    owner, method = {owner}, {method!r}
    real = getattr(owner, method)

    def slow(*arguments):
        setattr(owner, method, real)
        answer = real(*arguments)
        answer = list(answer) if method == "repositories" else answer
        pathlib.Path("asked").touch()
        while not os.path.exists("changed"):
            time.sleep(0.02)
        with suppress(BundlehubError):
            score(metadata(clone("acme/FooBundle")))
        return answer

    score("acme/FooBundle")
    setattr(owner, method, slow)
    with suppress(BundlehubError):
        {slow_call}
"""


def race(hub, owner, method, slow_call, change):
    process = hub.start("-c", hub.write("race.py", RACE.format(**locals())).read_text())
    wait_for(lambda: (hub.folder / "asked").exists() or process.popen.poll() is not None)
    change()
    hub.write("changed", "")
    assert process.popen.wait(60) == 0, process.log
    return hub.json("show", NAME)


NIGHT = "from bundlehub.cli import main; main(['update', '--all'])"


@embedded_only
@pytest.mark.parametrize(
    ("owner", "method", "slow_call"),
    [
        ("Repository", "fetch", "clone('acme/FooBundle')"),
        ("Repository", "contents", "contents('acme/FooBundle')"),
        ("Repository", "history", "bundlehub.index('acme/FooBundle', force=True)"),
        ("GitHubClient", "repository", "metadata('acme/FooBundle')"),
        ("GitHubClient", "repositories", NIGHT),
    ],
)
def test_a_slow_job_writes_no_older_facts_over_newer_ones(hub, world, configure, owner, method, slow_call):
    configure(github_token=world.token)
    repo = world.bundle(facts={"stars": 1})

    def change():
        repo.commit({"README.md": "new"})
        repo.tag("v2.0.0")
        world.github[NAME].stars = 2

    bundle = race(hub, owner, method, slow_call, change)

    facts = (bundle["head"], bundle["readme"], bundle["latest"], bundle["stars"])
    assert facts == (repo.git("rev-parse", "HEAD"), "new", "v2.0.0", 2)


@embedded_only
def test_a_slow_run_does_not_list_again_what_has_meanwhile_become_no_bundle(hub, world):
    repo = world.bundle()
    library = {"composer.json": '{"name": "acme/library"}', "src/FooBundle.php": None}

    bundle = race(
        hub, "Repository", "history", f"bundlehub.index({NAME!r}, force=True)", lambda: repo.commit(library)
    )

    assert (bundle["status"], bundle["score"], bundle["stage"]) == ("rejected", None, None)
