"""What commands print: results on stdout, everything else on stderr, and no control character on either."""

import json
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import click

from ..redaction import printable, redact

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")


def print_json(value: Any) -> None:
    click.echo(json.dumps(value))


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


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns; a header that starts with ">" aligns its column to the right.

    Rich's tables would take many seconds over a whole catalogue.
    """
    titles = [header.lstrip(">") for header in headers]
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(titles, *cells, strict=True)]
    line = "  ".join(
        f"{{:{'>' if h.startswith('>') else '<'}{w}}}" for h, w in zip(headers, widths, strict=True)
    )
    click.secho(line.format(*titles).rstrip(), bold=True)
    if cells:
        click.echo("\n".join(line.format(*row).rstrip() for row in cells))
