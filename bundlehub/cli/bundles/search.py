"""`search`. It imports no actor, and so starts quickly."""

from typing import Any

import click
from peewee import chunked

from ...bundles.read import find_bundles
from ...bundles.records import BundleSummary
from ...models.bundles.compatible_releases import newest_releases
from ...models.bundles.words import split_version
from ..output import json_option, note, print_json_array
from .list_and_show import SymfonyVersion, print_bundles

SCREENFUL = 20


@click.command("search")
@click.argument("words", nargs=-1)
@click.option("--symfony", type=SymfonyVersion(), help="Only bundles with a stable release that declares it.")
@click.option("--limit", type=click.IntRange(1, 10**9), help=f"At most this many; a table shows {SCREENFUL}.")
@json_option
def search_command(words: tuple[str, ...], symfony: str | None, limit: int | None, as_json: bool) -> None:
    """Finds bundles by name or by what they do, the most relevant first.

    A Symfony version among the words, as in `pdf 7.4`, works as --symfony.
    """
    query, typed_version = split_version(" ".join(words))
    symfony = symfony or typed_version
    found = find_bundles(query, symfony=symfony).searched_once()
    if as_json:
        chunks = chunked(found[:limit] if limit else found, 200)
        print_json_array(row for chunk in chunks for row in _rows(chunk, symfony))
        return
    if not find_bundles():
        note("no bundles yet; try: bundlehub discover")
        return
    bundles, total = found[: limit or SCREENFUL], found.count()
    if not bundles:
        note(f"no bundle with a release for Symfony {symfony} matches" if symfony else "no bundle matches")
    elif symfony:
        note(f"each with its latest release for Symfony {symfony}:")
    _print(bundles, symfony)
    if not limit and total > SCREENFUL:
        note(f"the first {SCREENFUL} of {total}; --limit shows more")
    if spelling := found.spelling():
        note(f"did you mean: {spelling}")


def _rows(bundles: list[BundleSummary], symfony: str | None) -> list[dict[str, Any]]:
    if not symfony:
        return [bundle.as_json() for bundle in bundles]
    releases = newest_releases(bundles, symfony)
    return [{**bundle.as_json(), "release": releases.get(bundle.name)} for bundle in bundles]


def _print(bundles: list[BundleSummary], symfony: str | None) -> None:
    if bundles:
        print_bundles({**row, "latest": row.get("release", row["latest"])} for row in _rows(bundles, symfony))
