"""Prints for the commands: results on stdout, all else on stderr, and never a control character."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from ..chunks import chunks_by_size
from ..redaction import printable, redact

WIDEST_COLUMN = 80
# Output is formatted in chunks of this size, so that memory does not grow with the number of rows.
CHUNK_CHARACTERS = 1_000_000
CELL_OVERHEAD = 50  # About what Python needs for an empty string.

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")


def print_json(value: Any) -> None:
    click.echo(json.dumps(value))


def print_json_array(items: Iterable[Any], encode: Callable[[Any], str] = json.dumps) -> None:
    """Stream the items as one JSON array. An error leaves it unclosed, so that no parser accepts it."""
    opening = "["
    for chunk in chunks_by_size(map(encode, items), len, CHUNK_CHARACTERS):
        # A custom encoder may leave control characters in a string, which a terminal would obey.
        text = re.sub("[^ -~]+", lambda found: json.dumps(found[0])[1:-1], ", ".join(chunk))
        click.echo(opening + text, nl=False)
        opening = ", "
    click.echo("[]" if opening == "[" else "]")


def print_line(text: str = "", *, bold: bool = False) -> None:
    click.secho(printable(text), bold=bold or None)


def note(text: str) -> None:
    click.echo(printable(redact(text)), err=True)


def complain(text: str) -> None:
    note(f"error: {text}")


def log_to_stderr(level: int) -> None:
    """Show our log from this level on, and other libraries' from warnings on."""
    logging.basicConfig(format="[%(asctime)s] [%(name)s] [%(levelname)s] %(message)s", force=True)
    logging.getLogger("bundlehub").setLevel(level)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], *, empty: str | None = None) -> None:
    """Print aligned columns as the rows come, or the line `empty` if there are none.

    A header that starts with ">" aligns its column to the right. Columns widen from one chunk of rows to the
    next. A cell past WIDEST_COLUMN is printed whole, and pushes only its own row out of line.
    """
    titles = [header.lstrip(">") for header in headers]
    sides = [">" if header.startswith(">") else "<" for header in headers]
    widths = list(map(len, titles))
    texts = (["-" if cell is None else printable(str(cell)) for cell in row] for row in rows)
    begun = False
    for chunk in chunks_by_size(texts, _row_size, CHUNK_CHARACTERS):
        widths = [
            max([width, *(length for length in map(len, column) if length <= WIDEST_COLUMN)])
            for width, *column in zip(widths, *chunk, strict=True)
        ]
        line = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
        if not begun:
            click.secho(line.format(*titles).rstrip(), bold=True)
        begun = True
        click.echo("\n".join(line.format(*row).rstrip() for row in chunk))
    if not begun:
        print_line(empty or "  ".join(titles), bold=not empty)


def _row_size(row: list[str]) -> int:
    return sum(map(len, row)) + CELL_OVERHEAD * len(row)
