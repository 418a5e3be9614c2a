import json
import logging
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from .rig import Rig, Servers
from .run import LONG, SHORT, FaultRun
from .safeguards import REMOVALS
from .servers import missing_programs

# How often the workers ran into a fault. A fault that they never met would prove nothing.
TRACES = {
    "database outages": "the database is unavailable",
    "held messages": "holding a message",
    "refused publishes": "NackError",
    "full disks": "No space left",
    "deleted exchanges": "was deleted, and found",
    "refused installations": "another installation",
    "sweeps": "runs again",
    "retries": "next try in",
}


@click.command()
@click.option(
    "--long", is_flag=True, help=f"{LONG.faults} faults, {LONG.bundles} bundles, {LONG.messages} messages."
)
@click.option("--seed", default=1, show_default=True)
@click.option("--embedded", is_flag=True, help="SQLite and the embedded broker, not RabbitMQ and PostgreSQL.")
@click.option("--queue-type", type=click.Choice(["classic", "quorum"]), help="The setting `queue_type`.")
@click.option(
    "--cluster", is_flag=True, help="Three nodes, whose default is quorum queues. Needs RabbitMQ 4."
)
@click.option(
    "--debian",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="Run the servers of the Debian in this folder, under chroot. Needs root.",
)
@click.option("--pgbouncer", is_flag=True, help="Reach PostgreSQL through PgBouncer in transaction mode.")
@click.option("--without", multiple=True, type=click.Choice(REMOVALS), help="Take out a safeguard.")
@click.option(
    "--patience", default=150, show_default=True, help="Seconds of no progress that count as stuck."
)
@click.option("--logs", type=click.Path(path_type=Path), help="Keep the workers' logs in this folder.")
def main(long, seed, embedded, without, patience, logs, **servers):
    """Run the fault suite. The last line is the result as JSON. The exit status is 1 if a check failed."""
    if not embedded and (missing := missing_programs()):
        raise click.UsageError(f"cannot find {', '.join(missing)}; install them, or give --embedded")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that everything is cleaned up.
    sys.setswitchinterval(0.001)  # The proxies share this process with the stand-in for GitHub.
    logging.disable()
    form, began = LONG if long else SHORT, time.monotonic()
    with (
        tempfile.TemporaryDirectory(prefix="bundlehub-faults-") as name,
        Rig(Path(name), None if embedded else Servers(**servers)) as rig,
    ):
        rig.folder.chmod(0o711)
        if logs:
            logs.mkdir(parents=True, exist_ok=True)
            rig.callback(lambda: [shutil.copy(path, logs) for path in rig.folder.glob("*.log")])
        rig.build(without)
        run = FaultRun(rig, form, seed)
        run.play()
        problems = run.settle(patience)
        log = "".join(path.read_text(errors="replace") for path in rig.folder.glob("*.log"))
    for check, found in problems.items():
        print(f"{check}: {len(found)} wrong", *found[:8], sep="\n    ")
    result = {
        "seed": seed,
        "seconds": round(time.monotonic() - began),
        "bundles": len(run.bundles.repos),
        "messages": len(run.stock.messages),
        "broken": len(run.stock.broken),
        "faults": dict(sorted(run.struck.items())),
        "in_the_logs": {name: log.count(text) for name, text in TRACES.items()},
        "unasked_exits": sum(worker.unasked_exits for worker in rig.workers),
        "wrong": {check: len(found) for check, found in problems.items()},
    }
    print(json.dumps(result))
    sys.exit(bool(problems))


main()
