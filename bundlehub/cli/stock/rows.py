"""Prints rows that may hold exact numbers."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

from ...models.stock.decimals import encode
from ..output import print_json_array, print_line, print_table


def print_rows(rows: Iterable[dict[str, Any]], headers: Sequence[str], as_json: bool, if_empty: str) -> None:
    """A header is a key in any letter case. A column that the first row lacks is left out."""
    rows = iter(rows)
    if as_json:
        print_json_array(rows, lambda row: encode(row).decode())
    elif (first := next(rows, None)) is None:
        print_line(if_empty)
    else:
        keys = {header: key for header in headers if (key := header.lstrip(">").lower()) in first}
        titles = [header.replace("_", " ") for header in keys]
        print_table(titles, ([_cell(key, row[key]) for key in keys.values()] for row in chain([first], rows)))


def _cell(key: str, value: Any) -> Any:
    if key == "at":
        return f"{value[:19].replace('T', ' ')} UTC"
    if isinstance(value, dict):
        return encode(value).decode()
    return f"{value:f}" if isinstance(value, Decimal) else value
