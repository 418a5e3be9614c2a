import json
import subprocess
import sys

import pytest

from tests.faults.rig import ROOT
from tests.faults.run import FAULTS
from tests.faults.servers import missing_programs
from tests.support.servers import skip_or_fail

pytestmark = pytest.mark.slow


def run_suite(*options):
    command = [sys.executable, "-m", "tests.faults", *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as suite:
        try:
            output = suite.communicate(timeout=1200)[0]
        finally:
            suite.terminate()  # Unlike a kill, this lets it stop its servers.
    print(output)
    return suite.returncode, json.loads(output.splitlines()[-1])


def short_kinds(setup):
    return {name for name, fault in FAULTS.items() if fault.setup in (None, setup) and not fault.long_only}


def assert_passed(status, result, kinds):
    assert (status, result["wrong"]) == (0, {})
    assert result["faults"].keys() >= kinds - {"full_disk"}
    assert result["in_the_logs"]["sweeps"] and result["in_the_logs"]["retries"]
    if "full_disk" not in result["faults"]:
        skip_or_fail("it passed, but without a full disk, for which it must be able to mount a tmpfs")


def test_nothing_is_lost_on_rabbitmq_and_postgresql():
    if missing := missing_programs():
        skip_or_fail(f"cannot find {', '.join(missing)}")
    assert_passed(*run_suite(), short_kinds("servers"))


def test_nothing_is_lost_on_the_embedded_stores():
    assert_passed(*run_suite("--embedded"), short_kinds("embedded"))


@pytest.mark.thorough
def test_the_suite_fails_without_the_safeguards():
    without = [f"--without={name}" for name in ("sweep", "receipts", "failures", "outbox")]

    status, result = run_suite("--embedded", "--patience=5", *without)

    assert status == 1
    assert result["wrong"].keys() >= {"bundles", "stock", "events"}
    assert result["wrong"]["failures"] == result["broken"]
