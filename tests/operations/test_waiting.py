"""Waiting for a bundle: with `index()`, and with Dramatiq's pipelines, results and groups."""

import json

from tests.support.servers import embedded_only, only_on_servers

NAME = "acme/FooBundle"


def test_index_returns_the_finished_bundle_or_raises_the_reason(served, world):
    world.bundle(facts={"stars": 7})
    world.bundle("acme/BarBundle")
    world.repository("acme/library", {"composer.json": '{"name": "acme/library"}'})
    code = """
        import bundlehub, logging, sys, threading
        from concurrent.futures import ThreadPoolExecutor
        logging.basicConfig(stream=sys.stdout, level=logging.WARNING, format="%(name)s")
        logging.getLogger("bundlehub").disabled = True

        with ThreadPoolExecutor() as pool:
            foo, bar = pool.map(bundlehub.index, ["acme/FooBundle", "acme/BarBundle"])
        print(foo.status, foo.stars, bar.score > 0, foo == bundlehub.get_bundle("acme/foo-bundle"))
        for reference in ("acme/library", "acme/MissingBundle", "no reference"):
            try:
                bundlehub.index(reference, timeout=60)
            except bundlehub.errors.BundlehubError as error:
                print(type(error).__name__)
    """

    assert served.python(code).splitlines() == [
        "active 7 True True",
        "NotABundle",
        "RepositoryNotFound",
        "BadReference",
    ]


@only_on_servers
def test_index_says_why_its_time_ran_out_and_leaves_the_work_queued(hub, world):
    world.bundle()
    code = """
        import bundlehub
        try:
            bundlehub.index("acme/FooBundle", timeout=0.2)
        except TimeoutError as error:
            print(error)
    """

    assert "not finished after 0.2 s: no worker serves" in hub.python(code)
    hub.wait_until_idle()
    assert hub.json("show", NAME)["status"] == "active"


@embedded_only
def test_index_raises_what_a_built_in_stage_failed_of(hub, world):
    world.bundle()
    code = """
        import bundlehub
        try:
            bundlehub.index("acme/FooBundle")
        except bundlehub.errors.IndexingFailed as error:
            print(error)
    """

    assert "limits.pack_mb" in hub.python(code, env={"BUNDLEHUB_LIMITS_PACK_MB": "0.0001"})


def test_pipelines_results_and_groups_end_with_the_bundle(hub, world):
    for name in ("Foo", "Bar", "Baz", "Qux"):
        world.bundle(f"acme/{name}Bundle")
    code = """
        import json, queue, time, bundlehub, dramatiq
        from dramatiq.middleware import GroupCallbacks
        from dramatiq.rate_limits.backends import StubBackend as Barriers
        from dramatiq.results import ResultFailure, Results
        from dramatiq.results.backends import StubBackend
        from bundlehub.actors import app, broker, update_bundle

        heard, seen = queue.Queue(), {}

        @bundlehub.stage(after="history")
        def slow(bundle):
            time.sleep(0.5)

        @dramatiq.actor(queue_name=update_bundle.queue_name)
        def notify(bundle=None):
            heard.put([bundle and bundle["score"] > 0, bundlehub.find_bundles().count()])

        with app.local_worker():
            (update_bundle.message("acme/FooBundle") | notify.message()).run()
            seen["pipeline"] = heard.get(timeout=60)

            broker.add_middleware(GroupCallbacks(Barriers()))
            group = dramatiq.group(update_bundle.message(f"acme/{name}Bundle") for name in ("Bar", "Baz"))
            group.add_completion_callback(notify.message())
            group.run()
            seen["group"] = heard.get(timeout=60)

            broker.add_middleware(Results(backend=StubBackend()))
            good, bad = (update_bundle.send(f"acme/{name}Bundle") for name in ("Qux", "Missing"))
            seen["result"] = good.get_result(block=True, timeout=60_000)
            try:
                bad.get_result(block=True, timeout=60_000)
            except ResultFailure as error:
                seen["error"] = error.orig_exc_type
        print(json.dumps(seen | {"repeats": heard.qsize()}))
    """

    assert json.loads(hub.python(code)) == {
        "pipeline": [True, 1],
        "group": [None, 3],
        "result": hub.json("show", "acme/QuxBundle"),
        "error": "RepositoryNotFound",
        "repeats": 0,
    }
