"""One plan for many real applications, beside one `composer update --dry-run` for each of them."""

import json
import os
import shutil
import time

from tests.plans import applications
from tests.plans.judge import Judge
from tests.support.http import serve

from .harness import PROGRAMS, Installation
from .report import alone, versus

TARGET, COPIES = "7.4", 10
# A parent of its own, since a child's peak memory starts at that of the process that forked it.
METER = """
import json, resource, subprocess, sys
plan = json.loads(subprocess.run(sys.argv[1:], stdout=subprocess.PIPE).stdout)
assert not any(each["error"] for each in plan["applications"])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps({"CPU": used.ru_utime + used.ru_stime, "memory": used.ru_maxrss / 1024}))
"""


def run(options):
    if not (options.applications and shutil.which("composer")):
        yield "This needs Composer and `--applications DIR`; see `python -m tests.plans applications --help`."
        return
    repository, components = applications.repository_for(options.applications)
    snapshots = applications.snapshots(options.applications)[: options.size(None, 2)]
    count, copies = len(snapshots), options.size(COPIES, 2)
    with serve(repository) as url:
        ours = plan_together(snapshots, 1, url)
        theirs = update_each(snapshots, url, applications.held(repository, components, TARGET))
        for clock in ("time", "CPU"):
            yield versus(
                f"{count} applications, {clock}", ours[clock], "Composer", theirs[clock], "s", at_most=0.5
            )
        yield alone(f"{count} applications, peak memory", ours["memory"], "MB", at_most=300)
        many = plan_together(snapshots, copies, url)
        work = f"{count * copies} applications"
        yield versus(f"{work}, CPU", many["CPU"], f"{count}", ours["CPU"], "s", at_most=copies)
        yield alone(f"{work}, peak memory", many["memory"], "MB", at_most=300)


def plan_together(snapshots, copies, url):
    """With an empty cache. No plan is shared between applications, so a copy costs what its original does."""
    with Installation(on_servers=False, packagist_url=url) as hub:
        folders = [
            shutil.copytree(snapshot, hub.folder / f"{snapshot.name}-{number}")
            for number in range(copies)
            for snapshot in snapshots
        ]
        command = (PROGRAMS / "bundlehub", "upgrade", *folders, "--to", TARGET, "--json")
        started = time.perf_counter()
        return json.loads(hub.run("python", "-c", METER, *command)) | {"time": time.perf_counter() - started}


def update_each(snapshots, url, held):
    """Composer gets each application's finished plan, and keeps its cache from one to the next."""
    used = {"time": 0, "CPU": 0}
    with Installation(on_servers=False, packagist_url=url) as hub:
        written = hub.folder / "composer.new.json"
        for snapshot in snapshots:
            shutil.copy(snapshot / "composer.json", written)  # It stays if Symfony itself cannot move.
            rows = hub.json("upgrade", snapshot, "--to", TARGET, "--fail-on", "none", "--write", written)
            php = next((row["version"] for row in rows if row["package"] == "php"), None) or "8.4.0"
            judge = Judge(hub.folder / "application", url, held, TARGET, php)
            before = os.times()
            judge.accepts(json.loads(written.read_text()))
            after = os.times()
            used["time"] += after.elapsed - before.elapsed
            used["CPU"] += sum(after[2:4]) - sum(before[2:4])
    return used
