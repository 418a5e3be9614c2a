import pytest

from tests.support.hub import wait_for
from tests.support.servers import embedded_only

NAME = "acme/FooBundle"
HEADER = "import dramatiq, pathlib\nfrom bundlehub import stage\n"


def with_stages(hub, code):
    hub.write("mine.py", code).write_text(HEADER + (hub.folder / "mine.py").read_text())
    hub.write_settings(modules=["mine"])
    if hub.on_servers:
        for process in hub.processes:
            process.kill()
        hub.worker()


def test_a_stage_runs_in_its_place_for_a_producer_that_never_imported_it(hub, world):
    world.bundle(files={"CHANGELOG.md": "## 1.1"})
    hub.write(
        "mine.py",
        """
        from bundlehub import stage

        @stage(after="changelog")
        def heading(bundle):
            return [bundle.extras["changelog"]["text"].strip("# "), bundle.score]

        @stage(after="history", max_retries=3)
        def changelog(bundle):
            text, none = map(bundle.read_file, ("CHANGELOG.md", "absent"))
            return {"text": text, "none": none, "v": bundle.latest}

        @stage(before="contents")
        def early(bundle):
            return bundle.readme
        """,
    )
    hub.worker("mine")

    hub.python(f"from bundlehub.actors import update_bundle; update_bundle.send({NAME!r})")

    wait_for(lambda: hub.json("list"))
    assert hub.json("show", NAME)["extras"] == {
        "early": None,
        "changelog": {"text": "## 1.1", "none": None, "v": "v1.1.0"},
        "heading": ["1.1", None],
    }


def test_a_stage_runs_when_it_is_new_when_refs_move_and_when_forced(hub, world, configure):
    configure(github_token=world.token)
    repo = world.bundle()
    with_stages(hub, "")
    hub.run("add", NAME)
    with_stages(hub, '@stage(after="score")\ndef runs(bundle):\n    return bundle.extras.get("runs", 0) + 1')

    def runs_after(*command):
        hub.run(*command)
        return hub.json("show", NAME)["extras"]["runs"]

    assert runs_after("update", "--all") == 1
    assert runs_after("update", NAME) == 1
    repo.tag("v1.2.0")
    assert runs_after("update", "--all") == 2
    assert runs_after("update", NAME, "--force") == 3


@pytest.mark.parametrize(
    ("options", "body", "reason"),
    [
        ("max_retries=1", "raise ValueError('no luck')", "ValueError: no luck"),
        ("throws=KeyError", "raise KeyError('k')", "KeyError"),
        ("max_retries=9", "return object()", "cannot be kept as JSON"),
        ("time_limit=100", "while True: __import__('time').sleep(0.01)", "time limit"),
    ],
)
def test_a_stage_that_fails_is_set_aside_and_the_bundle_is_scored(hub, world, options, body, reason):
    world.bundle()
    with_stages(hub, f'@stage(after="clone", {options})\ndef faulty(bundle):\n    {body}')

    assert reason in hub.run("add", NAME, status=1).stderr

    assert hub.json("show", NAME)["score"] > 0
    (failure,) = hub.json("failures")
    assert f"{NAME}: faulty" in failure["reason"] and reason in failure["reason"]


def test_a_stage_keeps_its_id_across_tries(hub, world):
    world.bundle()
    code = """
        seen = []

        @stage(after="history")
        def flaky(bundle):
            seen.append(bundle.work_id)
            assert len(seen) == 3
            return seen
    """
    with_stages(hub, code)

    hub.run("add", NAME)

    ids = hub.json("show", NAME)["extras"]["flaky"]
    assert ids == [ids[0]] * 3


def test_the_run_goes_on_without_a_stage_that_waits_long_and_takes_its_result_later(hub, world):
    world.bundle()
    code = """
        from bundlehub import stage
        import dramatiq

        @stage(after="clone")
        def patient(bundle):
            if bundle.score is None:
                raise dramatiq.Retry(delay=5500)
            return "late"
    """
    hub.write("mine.py", code)
    hub.worker("mine")

    (added,) = hub.json("add", NAME, status=1)

    assert added["score"] > 0
    assert wait_for(lambda: hub.json("show", NAME)["extras"]) == {"patient": "late"}


def test_a_stage_can_be_sent_alone_and_called_as_a_function(hub, world):
    world.bundle()
    with_stages(hub, "")
    hub.run("add", NAME)
    hub.write(
        "mine.py", HEADER + '@stage(after="history")\ndef files(bundle):\n    return bundle.list_files("src")'
    )
    for process in hub.processes:
        process.kill()
    hub.worker()

    printed = hub.python(f"""
        import dramatiq
        from bundlehub.testing import sample_bundle
        from mine import files
        files.send({NAME!r})
        print(isinstance(files, dramatiq.Actor), files(sample_bundle(files={{"src/A.php": "", "B": ""}})))
    """)

    assert printed == "True ['src/A.php']\n"
    assert wait_for(lambda: hub.json("show", NAME)["extras"]) == {"files": ["src/FooBundle.php"]}


@embedded_only
@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ('@stage(after="histroy")\ndef a(b): ...', "after='histroy' names no stage"),
        ('@stage(after="b")\ndef a(x): ...\n@stage(after="a")\ndef b(x): ...', "wait for each other"),
        ('@stage(after="score", before="clone")\ndef a(b): ...', "cannot be after score and before clone"),
        ('@stage(after="clone")\ndef score(b): ...', "that name is taken"),
    ],
)
def test_a_misplaced_stage_fails_at_start_up(hub, world, code, complaint):
    with_stages(hub, code)

    assert complaint in hub.run("add", NAME, status=2).stderr
    worker = hub.worker(wait=False)
    assert worker.popen.wait(60) != 0
    assert complaint in worker.log


def test_a_retry_runs_a_stage_that_failed_only_when_it_was_forced(hub, world):
    world.bundle()
    code = '@stage(after="history", max_retries=0)\ndef copy(b):\n    return pathlib.Path("text").read_text()'
    with_stages(hub, code)
    hub.write("text", "first")
    hub.run("add", NAME)
    (hub.folder / "text").unlink()
    hub.run("update", NAME, "--force", status=1)
    hub.write("text", "second")

    hub.run("failures", "retry")

    hub.wait_until_idle()
    assert (hub.json("show", NAME)["extras"], hub.json("failures")) == ({"copy": "second"}, [])


@embedded_only
def test_a_new_version_and_update_stage_run_it_again_with_every_tag(hub, world, configure):
    configure(github_token=world.token)
    repo = world.bundle()
    code = """
        @stage(after="history", version={})
        def seen(bundle):
            return [*bundle.extras.get("seen", []), [tag.name for tag in bundle.new_tags]]
    """
    with_stages(hub, code.format(1))
    hub.run("add", NAME)
    repo.tag("v1.2.0")
    hub.run("update", NAME)
    with_stages(hub, code.format(20))
    hub.run("update", "--all")
    hub.run("update", "--all")
    hub.run("update", "--all", "--stage", "seen")

    every = ["v1.2.0", "v1.1.0", "v1.0.0"]
    assert hub.json("show", NAME)["extras"]["seen"] == [every[1:], ["v1.2.0"], every, every]
    assert "there are clone, metadata" in hub.run("update", NAME, "--stage", "sen", status=1).stderr


@embedded_only
def test_a_coroutine_is_a_stage_and_a_rate_limit_costs_it_no_retry(hub, world):
    world.bundle()
    code = """
        import asyncio
        tries = []

        @stage(after="history", max_retries=0)
        async def limited(bundle):
            await asyncio.sleep(0)
            tries.append(bundle.name)
            if len(tries) < 3:
                raise dramatiq.RateLimitExceeded("busy")
            return len(tries)

        @stage(after="limited", time_limit=100)
        @dramatiq.actor
        async def endless(bundle):
            await asyncio.sleep(1000)
    """
    with_stages(hub, code)

    assert "endless: it ran past its time limit" in hub.run("add", NAME, status=1).stderr

    assert hub.json("show", NAME)["extras"] == {"limited": 3}


@embedded_only
def test_a_name_that_never_existed_is_a_failure_only_if_nobody_was_told(hub, world):
    assert "does not exist" in hub.run("add", "acme/TypoBundle", status=1).stderr
    hub.run("status")

    hub.run("add", "acme/OtherTypoBundle", "--no-wait")
    hub.wait_until_idle()

    assert ["OtherTypoBundle" in each["reason"] for each in hub.json("failures")] == [True]
