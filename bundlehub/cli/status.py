"""`status` and `metrics`."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import click

from ..settings import get_settings
from .modules import import_modules
from .output import json_option, print_json, print_line, print_table

# For each list in the report, the columns of its table. A half that is turned off reports no lists.
TABLES = {
    "queues": {"queue": "Queue", "depth": ">Waiting", "consumers": ">Consumers", "last": "Last message"},
    "unrouted": {"routing_key": "Kept for", "messages": ">Messages", "since": "Since"},
    "quota": {"resource": "GitHub quota", "remaining": ">Left", "limit": ">Of", "reset_at": "Resets"},
    "night": {
        "started_at": "Last night began",
        "finished_at": "Finished",
        "new": ">New",
        "refreshed": ">Refreshed",
        "failed": ">Failed",
    },
    "sources": {"name": "Source", "finished_at": "Last success", "new": ">New", "error": "Error"},
    "stalest": {"name": "Stalest bundles", "last_success": "Last success", "last_error": "Last error"},
}


@click.command("status")
@click.option("--live", is_flag=True, help="Only check that a worker on this machine is alive.")
@json_option
def status_command(live: bool, as_json: bool) -> None:
    """Exits with 1 when something needs a person. --live asks no server, and suits a liveness probe."""
    if live:
        sys.exit(0 if _report_liveness(as_json) else 1)
    import_modules()
    from ..actors import app
    from ..operations.health import report

    app.import_modules()  # A broken one is an error here, since its actors may have queues of their own.
    found = report()
    if as_json:
        print_json(found)
    else:
        _print(found)
    sys.exit(0 if found["healthy"] else 1)


@click.command("metrics")
def metrics_command() -> None:
    """The site serves the same text at /metrics."""
    from ..actors import app
    from ..operations.metrics import exposition

    app.import_modules()
    click.echo(exposition(), nl=False)


def _report_liveness(as_json: bool) -> bool:
    from ..runtime.liveness import live_workers

    if not os.environ.get("BUNDLEHUB_HOME"):  # Only the home matters here, and no module can override this.
        import_modules()
    home = get_settings().home
    count = live_workers(home)
    if as_json:
        print_json({"live": bool(count), "processes": count})
    elif count:
        print_line(f"Worker processes alive on this machine: {count}.")
    else:
        print_line(f"No worker with the home {home} is alive on this machine.")
    return bool(count)


def _print(found: dict[str, Any]) -> None:
    last = {row["queue"]: row["last_message"] for row in found["locations"]}
    lists = found | {
        "queues": [{**row, "last": last.get(row["queue"])} for row in found["queues"]],
        "night": [found["night"]] if found.get("night") else [],
    }
    for key, columns in TABLES.items():
        _table(lists.get(key, []), columns)
    if found.get("bundles"):
        print_line("Bundles: " + ", ".join(f"{count} {status}" for status, count in found["bundles"].items()))
    for problem in found["problems"]:
        print_line(f"Needs attention: {problem}", bold=True)
    if found["healthy"]:
        print_line("All is well.")


def _table(rows: list[dict[str, Any]], columns: Mapping[str, str]) -> None:
    if rows:
        print_table(list(columns.values()), ([row[key] for key in columns] for row in rows))
        print_line()
