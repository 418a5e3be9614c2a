import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from datetime import date, timedelta

import pytest

from bundlehub.cli import COMMANDS
from bundlehub.clock import now
from bundlehub.models.bundles.nights import Night
from tests.support.hub import wait_for
from tests.support.servers import embedded_only

NAME = "acme/FooBundle"


@embedded_only
def test_the_demo_needs_no_git_or_server_and_leaves_the_users_catalogue_alone(hub, tmp_path):
    hub.write("bundlehub.yml", "not even: [valid")
    nowhere = {"BUNDLEHUB_BROKER_URL": "amqp://127.0.0.1:9", "PATH": "", "TMPDIR": str(tmp_path)}

    shown = hub.json("demo", env=nowhere)

    assert [row["status"] for row in shown["bundles"]] == ["active"] * 5 + ["abandoned"]
    assert [row["name"] for row in shown["rejected"]] == ["example/slugger"]
    assert [len(row["advisories"]) for row in shown["applications"]] == [1, 1, 0]
    assert sorted(float(row["quantity"]) for row in shown["stock"]) == [5, 10, 30, 40]
    assert [path.name for path in tmp_path.iterdir()] == ["bundlehub.yml"]
    printed = hub.run("demo").stdout
    assert "acme/MenuBundle" in printed and "Wave 2 frees acme/shop" in printed


@embedded_only
def test_every_command_has_help(hub):
    code = """
        from click.testing import CliRunner
        from bundlehub.cli import COMMANDS, main
        results = [CliRunner().invoke(main, [name, "--help"]) for name in COMMANDS]
        print(sum(result.output.startswith("Usage:") for result in results))
    """
    assert int(hub.python(code)) == len(COMMANDS)


@embedded_only
def test_a_list_of_references_may_be_saved_in_many_ways(hub, world):
    names = [f"acme/{letter}Bundle" for letter in "ABCD"]
    for name in names:
        world.bundle(name)
    text = "\ufeff# ours\r\nacme/ABundle  # the first\r\n\r\n"
    text += '"acme/BBundle";\r\nacme/CBundle,\tacme/DBundle\r\nnope\r\n'
    (hub.folder / "list.txt").write_bytes(text.encode())

    done = hub.run("add", "--file", "list.txt", "--json", status=1)

    assert [row["name"] for row in json.loads(done.stdout)] == [*names, None]
    assert "list.txt, line 6: cannot use 'nope'" in done.stderr


@embedded_only
def test_progress_is_drawn_on_a_terminal_and_stays_off_stdout(hub, world):
    world.bundle()
    world.git.latency = 0.1
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "bundlehub", "add", NAME, "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env={**os.environ, "TERM": "xterm"}
    ) as add:
        os.close(theirs)
        drawn = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                drawn += chunk
        assert json.loads(add.stdout.read())[0]["status"] == "active"
    os.close(ours)
    assert b"clone" in drawn and b"0/1" in drawn


@embedded_only
@pytest.mark.parametrize(
    ("arguments", "env", "status", "words"),
    [
        (["add"], {}, 2, "name a repository"),
        (["update"], {}, 2, "--all"),
        (["update", "a/b"], {}, 1, "not in the catalogue"),
        (["remove", "a/b"], {}, 1, "not in the catalogue"),
        (["list"], {"BUNDLEHUB_DATABASE_URL": "sqlite://x.db"}, 2, "sqlite:///"),
        (["list"], {"BUNDLEHUB_DATABASE_URL": f"sqlite:///{__file__}"}, 1, "not a database"),
        (["add", "--file", os.devnull], {}, 1, "names no repository"),
        (["list"], {"BUNDLEHUB_LIMITS_TAGS": "x"}, 2, "BUNDLEHUB_LIMITS_TAGS"),
        (["add", "a/b"], {"BUNDLEHUB_LIMITS_TAGS": "x"}, 2, "BUNDLEHUB_LIMITS_TAGS"),
        (["add", "a/b"], {"BUNDLEHUB_MODULES": "absent"}, 2, "cannot import absent"),
        (
            ["list"],
            {"BUNDLEHUB_DATABASE_URL": "postgresql://u:hunter2@127.0.0.1:9/x"},
            1,
            "database is unavailable",
        ),
        (
            ["add", "a/b"],
            {"BUNDLEHUB_BROKER_URL": "amqp://u:hunter2@127.0.0.1:9"},
            1,
            "RabbitMQ at 127.0.0.1:9",
        ),
    ],
)
def test_a_fault_gets_one_line_and_its_exit_status(hub, world, arguments, env, status, words):
    done = hub.run(*arguments, env=env, status=status)
    assert words in done.stderr.splitlines()[-1] and "hunter2" not in done.stderr and not done.stdout


def test_status_is_healthy_until_something_needs_a_person(hub, world, configure):
    configure(github_token=world.token)
    world.bundle()
    worker = hub.worker()
    hub.run("schedule", "--once")

    well = hub.json("status")
    assert {queue["consumers"] for queue in well["queues"]} == {1}
    assert [quota["resource"] for quota in well["quota"]] == ["graphql", "search"]
    assert (well["night"]["new"], well["stalest"][0]["name"]) == (1, NAME)
    assert "All is well." in hub.run("status").stdout

    hub.run("add", "acme/missing", "--no-wait")
    hub.wait_until_idle()
    worker.kill()
    hub.run("update", NAME, "--no-wait")
    Night.update(day=date(2020, 1, 1).isoformat(), started_at=now() - timedelta(days=2)).execute()

    wait_for(lambda: len(hub.json("status", status=1)["problems"]) == 3)
    printed = hub.run("status", status=1).stdout
    assert all(words in printed for words in ("no worker serves", "1 set aside", "no night has run"))


@embedded_only
def test_status_reports_servers_that_are_down(hub):
    urls = {
        "BUNDLEHUB_BROKER_URL": "amqp://127.0.0.1:9",
        "BUNDLEHUB_DATABASE_URL": "postgresql://127.0.0.1:9/x",
    }
    rabbitmq, postgresql = hub.json("status", env=urls, status=1)["problems"]
    assert "RabbitMQ" in rabbitmq and "database" in postgresql


@embedded_only
def test_commands_that_did_their_own_work_leave_a_healthy_installation(hub, world):
    world.bundle()
    hub.run("schedule", "--once")
    assert hub.json("status")["night"]["finished_at"]
