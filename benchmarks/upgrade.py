"""An upgrade plan beside one `composer update --dry-run` on that plan, from the same loopback repository."""

import json
import shutil

from tests.plans import applications
from tests.plans.judge import Judge
from tests.support.http import serve

from .harness import Installation, medians, timed
from .report import versus

TARGET = "7.4"


def run(options):
    if not (options.applications and shutil.which("composer")):
        yield "This needs Composer and `--applications DIR`; see `python -m tests.plans applications --help`."
        return
    repository, components = applications.repository_for(options.applications)
    held = applications.held(repository, components, TARGET)
    with serve(repository) as url:
        for snapshot in applications.snapshots(options.applications)[: options.size(None, 1)]:
            seconds = medians(one_run(snapshot, url, held) for _ in options.runs)
            for cache, bound in (("cold", 2), ("warm", 3)):
                ours, theirs = seconds[cache], seconds[f"{cache} composer"]
                yield versus(
                    f"{snapshot.name} to {TARGET}, {cache}", ours, "Composer", theirs, "s", at_most=bound
                )


def one_run(snapshot, url, held):
    with Installation(on_servers=False, packagist_url=url) as hub:
        written, seconds = hub.folder / "composer.new.json", {}

        def plan():
            options = ("--to", TARGET, "--json", "--fail-on", "none", "--write", written)
            seconds["rows"] = json.loads(hub.run("python", "-m", "bundlehub", "upgrade", snapshot, *options))

        def update():
            assert judge.accepts(json.loads(written.read_text())), judge.said

        seconds["cold"], seconds["warm"] = timed(plan), timed(plan)
        php = next((row["version"] for row in seconds.pop("rows") if row["package"] == "php"), "8.4.0")
        judge = Judge(hub.folder / "application", url, held, TARGET, php)
        return seconds | {"cold composer": timed(update), "warm composer": timed(update)}
