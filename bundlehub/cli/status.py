"""`status`."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from ..actors import app
from ..operations.health import report
from .output import json_option, print_json, print_line, print_table


@click.command("status")
@json_option
def status_command(as_json: bool) -> None:
    """Exits with 1 when something needs a person, so it serves as a health check."""
    app.import_modules()  # Their stages and sources may have queues of their own.
    found = report()
    if as_json:
        print_json(found)
    else:
        _print(found)
    sys.exit(0 if found["healthy"] else 1)


@click.command("metrics")
def metrics_command() -> None:
    """The site serves the same text at /metrics."""
    from ..operations.metrics import exposition

    app.import_modules()
    click.echo(exposition(), nl=False)


def _print(found: dict[str, Any]) -> None:
    last = {row["queue"]: row["last_message"] for row in found["locations"]}
    queues = [{**row, "last": last.get(row["queue"])} for row in found["queues"]]
    _table(queues, {"queue": "Queue", "depth": ">Waiting", "consumers": ">Consumers", "last": "Last message"})
    _table(found["unrouted"], {"routing_key": "Kept for", "messages": ">Messages", "since": "Since"})
    _table(
        found["quota"],
        {"resource": "GitHub quota", "remaining": ">Left", "limit": ">Of", "reset_at": "Resets"},
    )
    night = {"started_at": "Last night began", "finished_at": "Finished", "new": ">New"}
    _table(
        [found["night"]] if found["night"] else [], night | {"refreshed": ">Refreshed", "failed": ">Failed"}
    )
    _table(
        found["sources"], {"name": "Source", "finished_at": "Last success", "new": ">New", "error": "Error"}
    )
    _table(
        found["stalest"],
        {"name": "Stalest bundles", "last_success": "Last success", "last_error": "Last error"},
    )
    if found["bundles"]:
        print_line("Bundles: " + ", ".join(f"{count} {status}" for status, count in found["bundles"].items()))
    for problem in found["problems"]:
        print_line(f"Needs attention: {problem}", bold=True)
    if found["healthy"]:
        print_line("All is well.")


def _table(rows: list[dict[str, Any]], columns: Mapping[str, str]) -> None:
    if rows:
        print_table(list(columns.values()), ([row[key] for key in columns] for row in rows))
        print_line()
