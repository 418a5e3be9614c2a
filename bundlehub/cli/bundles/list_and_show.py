"""`list` and `show`. They import no actor, and so start quickly."""

import textwrap
from collections.abc import Iterable
from typing import Any

import click

from ...bundles.read import STATUSES, find_bundles, read_bundle
from ...bundles.records import BundleSummary
from ...composer.symfony import parse_minor
from ...errors import BadInput
from ...models.bundles import bundle as stored
from ...models.bundles import lookups
from ...settings import get_settings
from ..output import json_option, note, print_json, print_json_array, print_line, print_table

ROW_KEYS = ("name", "package", "status", "stars", "score", "latest", "description")  # A bundle in brief.


class SymfonyVersion(click.ParamType):
    name = "X.Y"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return parse_minor(value)
        except BadInput as error:
            self.fail(str(error), param, ctx)


@click.command("list")
@click.option("--status", type=click.Choice(STATUSES), multiple=True, help="Only this status.")
@click.option("--symfony", type=SymfonyVersion(), help="Only bundles with a stable release that declares it.")
@click.option("--lacks-symfony", type=SymfonyVersion(), help="Only bundles with no such release.")
@click.option("--owner", help="Only this owner's: LOGIN on GitHub, HOST/LOGIN elsewhere.")
@click.option("--limit", type=click.IntRange(1, 10**9), help="At most this many.")
@json_option
def list_command(status: tuple[str, ...], limit: int | None, as_json: bool, **filters: Any) -> None:
    """By default, the active and the abandoned bundles."""
    found = find_bundles(status=status or stored.LISTED, **filters)
    bundles = found[:limit] if limit else found
    if as_json:
        print_json_array(bundle.as_json() for bundle in bundles)
    elif bundles:
        print_bundles(bundles)
    elif status or any(filters.values()):
        note("no such bundles")
    else:
        note("no bundles yet; try: bundlehub add KnpLabs/KnpMenuBundle")


@click.command("show")
@click.argument("ref")
@click.option("--symfony", type=SymfonyVersion(), help="Suggest only alternatives that declare this version.")
@json_option
def show_command(ref: str, symfony: str | None, as_json: bool) -> None:
    """--json adds the README and every tag and commit."""
    bundle = read_bundle(lookups.must_find(ref, get_settings()), symfony)
    (print_json if as_json else print_bundle)(bundle.as_json())


def print_bundles(rows: Iterable[BundleSummary | dict[str, Any]]) -> None:
    columns = ("score", "name", "package", "latest", "stars", "status")
    headers = (">Score", "Bundle", "Package", "Latest", ">Stars", "Status")
    print_table(headers, ([row[column] for column in columns] for row in rows))


def print_bundle(bundle: dict[str, Any]) -> None:
    print_line(bundle["name"], bold=True)
    if bundle["description"]:
        print_line(bundle["description"])
    print_line()
    counts = [f"{bundle[key]} {key}" for key in ("stars", "forks", "watchers") if bundle[key] is not None]
    replacement = bundle["replacement"] and f"replaced by {bundle['replacement']}"
    alternatives = ", ".join(bundle["alternatives"])
    facts = {
        "Status": ": ".join(filter(None, (bundle["status"], bundle["reason"] or replacement))),
        "Alternatives": alternatives and f"{alternatives} (suggestions; check that they fit)",
        "Package": bundle["package"],
        "Entries": ", ".join(bundle["entries"]),
        "Latest": bundle["latest"],
        "Homepage": bundle["homepage"],
        "Licence": bundle["license"],
        "GitHub": ", ".join(counts),
        "Also known as": ", ".join(bundle["aliases"]),
        "Found by": ", ".join(bundle["found_by"]),
        "Last success": bundle["last_success"] or "never",
        "Last error": bundle["last_error"] and f"{bundle['last_error_at']} {bundle['last_error']}",
        "Next attempt": f"{bundle['next_attempt']} ({bundle['stage']})"
        if bundle["stage"]
        else "the next night",
        **{f"Extra {name}": str(value)[:200] for name, value in bundle["extras"].items()},
    }
    for label, value in facts.items():
        if value:
            print_line(f"{label + ':':<15} {value}")
    if stages := bundle["stages"]:
        print_line()
        tries = [(s["name"], s["finished_at"][:19], f"{s['seconds']:.2f}", s["error"]) for s in stages]
        print_table(("Stage", "Finished (UTC)", ">Seconds", "Error"), tries)
    if details := bundle["score_details"]:
        print_line()
        points = [(d["points"], d.get("most"), d["rule"], d["reason"]) for d in details]
        print_table((">Points", ">Of", "Rule", "Why"), points)
        print_line(f"Score: {bundle['score']} of 100", bold=True)
    if advisories := bundle["advisories"]:
        print_line()
        flaws = [
            (a["cve"] or a["id"], a["severity"], "yes" if a["open"] else "no", a["affected"], a["title"])
            for a in advisories
        ]
        print_table(("Advisory", "Severity", "Open", "Affects", "Title"), flaws)
    if tags := bundle["tags"][:5]:
        print_line()
        rows = [(tag["name"], tag["date"][:10], tag["php"], _support(tag)) for tag in tags]
        print_table((f"Tag ({len(tags)} of {len(bundle['tags'])})", "Date", "PHP", "Symfony"), rows)
    if commits := bundle["commits"][:5]:
        print_line()
        rows = [(c["sha"][:8], c["date"][:10], c["author"], _subject(c["message"])) for c in commits]
        print_table(("Commit", "Date", "Author", "Subject"), rows)


def _subject(message: str) -> str:
    return textwrap.shorten(message.partition("\n")[0], 60, placeholder="...")


def _support(tag: dict[str, Any]) -> str | None:
    return f"no release: {tag['skipped']}" if tag["skipped"] else _spans(tag["symfony"])


def _spans(minors: list[str]) -> str | None:
    """6.4 7.0 7.1 7.2 -> 6.4, 7.0-7.2"""
    spans: list[list[str]] = []
    for minor in minors:
        major, number = minor.split(".")
        if spans and spans[-1][-1] == f"{major}.{int(number) - 1}":
            spans[-1][1:] = [minor]
        else:
            spans.append([minor])
    return ", ".join("-".join(span) for span in spans) or None
