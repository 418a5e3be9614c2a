"""Opens a file of updates as rows: JSON Lines, a JSON array, one JSON object, CSV or XLSX."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ...errors import BadInput, Lasting
from ...jsontext import load_json
from ..messages.row_format import FIELDS, RowFormat
from .cells import Spelling
from .tables import Table, csv_ways, find_table
from .workbooks import sheet_cells, sheet_names

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Documents:
    """Parsed JSON bodies, each with its number. `unit` says whether that is a line's or an item's."""

    rows: Callable[[], Iterator[tuple[int, Any]]]
    unit: str


def open_file(
    path: Path,
    form: RowFormat | None,
    spelling: Spelling,
    max_depth: int,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table | Documents:
    """Open a file of any supported format. The result reads it again for each pass, and keeps no rows."""
    with path.open("rb") as file:
        start = file.read(4)
    if start == _OLD_EXCEL:
        raise BadInput("it is an XLS or an encrypted workbook; save it as XLSX or CSV")
    if start == _ZIP:
        return _sheet(path, form, spelling, max_depth, sheet)
    encoding = encoding or json.detect_encoding(start)
    lines = partial(_lines, path, encoding)
    first = next((line.strip() for line in lines() if line.strip()), "")
    if first.startswith("["):
        return Documents(partial(_array, path, encoding), "item")
    if first.startswith("{"):
        return Documents(partial(_objects, lines, max_depth), "line")
    if table := find_table(csv_ways(lines), form, spelling, max_depth):
        return table
    for _ in islice(lines(), 1000):  # The cause may be its encoding.
        pass
    raise _no_header(form, "it is not JSON, and has")


def _sheet(
    path: Path, form: RowFormat | None, spelling: Spelling, max_depth: int, chosen: str | None
) -> Table:
    names = sheet_names(path)
    if chosen is not None and chosen not in names:
        raise BadInput(f"it has no sheet {chosen!r}, but {', '.join(map(repr, names))}")
    tables = {
        name: table
        for name in ([chosen] if chosen else names)
        if (table := find_table({"": partial(sheet_cells, path, name)}, form, spelling, max_depth))
    }
    if len(tables) > 1:
        raise BadInput(
            f"the sheets {' and '.join(map(repr, tables))} each have a table; choose one with --sheet"
        )
    if not tables:
        raise _no_header(form, "it has")
    return tables.popitem()[1]


def _no_header(form: RowFormat | None, start: str) -> BadInput:
    if form is None:
        return BadInput(f"{start} no header row that names its columns")
    return BadInput(
        f"{start} no header row with a column {form.fields.get('sku', 'sku')!r}; name the columns that hold"
        f" {', '.join(FIELDS[form.kind])}, as with --column sku=ItemCode"
    )


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield file.readline().removeprefix("\ufeff")
            for line in file:
                yield line.removesuffix("\x1a")
    except LookupError:
        raise BadInput(f"{encoding!r} is no encoding") from None
    except UnicodeError:
        with path.open(encoding=encoding, errors="replace") as file:
            number = next((n for n, line in enumerate(file, 1) if "\ufffd" in line), 1)
        name = codecs.lookup(encoding).name.upper().removesuffix("-SIG")
        fix = "save it as UTF-8, or name its encoding, such as --encoding cp1252"
        raise BadInput(f"line {number} is not {name}; {fix}") from None


def _array(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    import ijson

    number = 0
    try:
        with path.open(encoding=encoding) as file:
            text = SimpleNamespace(read=lambda size: file.read(size).encode())  # ijson reads only UTF-8.
            for number, item in enumerate(ijson.items(text, "item"), 1):
                yield number, item
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        problem = str(error).partition("\n")[0].rstrip(".")
        raise BadInput(f"it is not valid JSON after item {number}: {problem}") from None


def _objects(lines: Callable[[], Iterator[str]], max_depth: int) -> Iterator[tuple[int, Any]]:
    """Read JSON Lines, or a single object that is spread over several lines."""
    for number, line in enumerate(lines(), 1):
        if not line.strip():
            continue
        is_spread = bool(re.search(r"[{\[,:]\s*$", line)) and not any(
            map(str.strip, islice(lines(), number - 1))
        )
        try:
            body = load_json("".join(lines()) if is_spread else line.rstrip(), max_depth, parse_float=Decimal)
        except Lasting as error:
            problem = (
                f"it is {error}"
                if is_spread
                else f"line {number} is {str(error).replace('at line 1, ', 'at ')}"
            )
            raise BadInput(problem) from None
        yield number, body
        if is_spread:
            return
