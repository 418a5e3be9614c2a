"""`search`. It imports no actor, and so starts quickly."""

import click

from ..composer.symfony import parse_minor
from ..errors import BadInput
from ..models.bundles import catalogue
from ..models.bundles.search import search
from .catalogue import print_bundles
from .output import json_option, note, print_json

SCREENFUL = 20


class SymfonyVersion(click.ParamType):
    name = "X.Y"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return parse_minor(value)
        except BadInput as error:
            self.fail(str(error), param, ctx)


@click.command("search")
@click.argument("words", nargs=-1)
@click.option("--symfony", type=SymfonyVersion(), help="Only bundles with a stable release that declares it.")
@click.option("--limit", type=click.IntRange(1, 10**9), help=f"At most this many; a table shows {SCREENFUL}.")
@json_option
def search_command(words: tuple[str, ...], symfony: str | None, limit: int | None, as_json: bool) -> None:
    """Finds the bundles that have all the WORDS in their names, keywords, descriptions or READMEs."""
    found = search(" ".join(words), symfony=symfony).select(*catalogue.ROW)
    rows = catalogue.rows(found.limit(limit or (None if as_json else SCREENFUL)))
    if as_json:
        print_json(rows)
    elif not rows:
        note(
            "no bundle matches"
            if catalogue.best_first(limit=1)
            else "no bundles yet; try: bundlehub discover"
        )
    else:
        print_bundles(rows)
        if not limit and len(rows) == SCREENFUL and (total := found.count()) > SCREENFUL:
            note(f"the first {SCREENFUL} of {total}; --limit shows more")
