"""`upgrade`. It imports the actors only if it has something to fetch."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from ..clock import now
from ..composer.lock import MAX_BYTES, Installed, read_lock
from ..errors import BadInput, LimitExceeded
from ..models.bundles import catalogue
from ..models.bundles.releases import Entry
from ..settings import get_settings
from .output import complain, json_option, note, print_json, print_table
from .search import SymfonyVersion

MAX_FETCHES = 300
SOURCE = "a lock file"
WORST_FIRST = ("blocked", "unknown", "upgrade", "undeclared", "ready")


@click.command("upgrade")
@click.argument("lock", default="composer.lock", type=click.Path(exists=True, allow_dash=True))
@click.option("--to", "target", required=True, type=SymfonyVersion(), help="The Symfony version to go to.")
@click.option("--no-fetch", is_flag=True, help="Answer from the index as it is.")
@json_option
def upgrade_command(lock: str, target: str, no_fetch: bool, as_json: bool) -> None:
    """Says which of an application's bundles allow that version.

    Exits with 1 if any is blocked, or is unknown because fetching it failed.
    It reads each bundle's own constraints and is no dependency solver.
    Bundles that the index lacks, or is behind on, are fetched first.
    """
    started = now()
    try:
        entries = [Entry.of(each) for each in _read(lock) if not each.is_symfony]
        troubles = {} if no_fetch else _fetch([entry for entry in entries if entry.needs_fetching()])
    except (BadInput, LimitExceeded) as error:
        complain(str(error))
        sys.exit(2)  # To CI, 1 speaks of the bundles.
    if troubles:
        entries = [Entry.of(entry.installed) for entry in entries]

    rows: list[dict[str, Any]] = []
    for entry in entries:
        if entry.is_bundle:
            verdict = entry.verdict(target, started, troubles.get(entry.installed.name))
            rows.append(
                {
                    "package": entry.installed.name,
                    "installed": entry.installed.version,
                    "verdict": verdict.verdict,
                    "version": verdict.version,
                    "reason": verdict.reason,
                    "abandoned": entry.abandoned,
                    "replacement": entry.replacement,
                    "dev": entry.installed.dev,
                    "bundle": entry.bundle and entry.bundle.name,
                }
            )
    if as_json:
        print_json(rows)
    else:
        _print(rows, target)
    failed = [row["package"] for row in rows if row["verdict"] == "unknown" and troubles.get(row["package"])]
    for package in failed:
        complain(f"{package} could not be checked: {troubles[package]}")
    sys.exit(1 if failed or any(row["verdict"] == "blocked" for row in rows) else 0)


def _read(path: str) -> list[Installed]:
    if Path(path).is_dir():
        path = str(Path(path, "composer.lock"))
    try:
        with click.open_file(path, "rb") as file:
            return read_lock(file.read(MAX_BYTES + 1), get_settings().limits.json_depth)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def _fetch(entries: list[Entry]) -> dict[str, str | None]:
    """Index or refresh these and wait. Returns what went wrong, or None, for each package."""
    if not entries:
        return {}
    if len(entries) > MAX_FETCHES:
        raise LimitExceeded(f"the lock file needs more than {MAX_FETCHES} bundles fetched; use --no-fetch")
    from ..bundles import updates
    from .indexing import wait_for_bundles
    from .waiting import check_setup

    check_setup()
    known = {entry.bundle.id: catalogue.key_of(entry.bundle) for entry in entries if entry.bundle}
    new = [entry.source for entry in entries if entry.source and not entry.bundle]
    # Unlike `add`, `admit` trusts no address and leaves removed bundles out.
    admitted = updates.admit(new, SOURCE, urgent=True)
    updates.refresh(list(known))
    wait_for_bundles([*known.values(), *admitted.ids])
    runs = {entry.installed.name: Entry.of(entry.installed).run for entry in entries}
    return {package: run.trouble if run else None for package, run in runs.items()}


def _print(rows: list[dict[str, Any]], target: str) -> None:
    if not rows:
        note("the lock file holds no bundles but Symfony's own")
        return
    rows = sorted(rows, key=lambda row: WORST_FIRST.index(row["verdict"]))
    print_table(("Package", "Installed", "Verdict", "Move to", "Notes"), map(_cells, rows))
    counts = ", ".join(f"{count} {name}" for name, count in Counter(row["verdict"] for row in rows).items())
    note(f"Symfony {target}: {counts}.")
    note("This reads each bundle's own constraints and is no dependency solver; Composer has the last word.")


def _cells(row: dict[str, Any]) -> tuple[Any, ...]:
    notes = [row["reason"]] if row["verdict"] not in ("ready", "upgrade") or ";" in row["reason"] else []
    if row["abandoned"]:
        notes.insert(0, f"abandoned, use {row['replacement']}" if row["replacement"] else "abandoned")
    package = f"{row['package']} (dev)" if row["dev"] else row["package"]
    return package, row["installed"], row["verdict"], row["version"], "; ".join(notes)
