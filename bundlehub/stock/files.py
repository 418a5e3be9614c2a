"""Reads a file of updates: JSON Lines, a JSON array, or a table as ERPs and spreadsheets export it."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

from ..errors import BadInput, Lasting
from ..jsontext import load_json
from .bodies import CATALOG_FIELDS, Reader, encode
from .cells import Spelling, listed

SEPARATORS = ",;\t|"
TITLE_ROWS = 20
FIELDS = {
    "inventory": ("sku", "at", "quantity", "change", "id"),
    "pricing": ("sku", "at", "price", "currency"),
    "catalog": ("sku", "at", *CATALOG_FIELDS),
}
NUMBERS = ("quantity", "change", "price")
ALIASES = {"qty": "quantity", "timestamp": "at", "datetime": "at", "date": "at", "time": "at"}
PLACES = ("city", "location", "warehouse", "channel")
_DATE = re.compile(r"\d{4}([./-])\d\d?\1\d\d?(?!\d)|\d\d?([./ -])(\d\d?|[A-Za-z]{3,9})\2\d{4}(?!\d)")

Rows = Iterator[tuple[str, Any]]


def read_bodies(
    data: bytes, kind: str | None, reader: Reader, spelling: Spelling, encoding: str | None = None
) -> list[bytes]:
    """Every body in the file, checked if `kind` is a built-in type. One bad row refuses the whole file."""
    text = _decode(data, encoding)
    is_json = text.lstrip().startswith(("{", "["))
    rows = _json_rows(text, reader) if is_json else _table_rows(text, kind, reader, spelling)
    bodies = []
    places: dict[str, Any] = {}
    for where, row in rows:
        try:
            if not isinstance(row, dict):
                raise BadInput("it is no JSON object")
            body = encode(row)
            reader.check_size(body)
            if kind:
                reader.update(kind, body, None)
                if is_json and "at" not in row:
                    _refuse_stray_time(row, kind, '"at": null')
                for name in PLACES:
                    if name in row and places.setdefault(name, row[name]) != row[name]:
                        raise BadInput(f"it has another {name} than the rows above; send each its own file")
        except Lasting as error:
            raise BadInput(f"{where}: {error}") from None
        bodies.append(body)
    if not bodies:
        raise BadInput("it has no rows")
    return bodies


def _decode(data: bytes, encoding: str | None) -> str:
    encoding = encoding or json.detect_encoding(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff").removesuffix("\x1a")
    except LookupError:
        raise BadInput(f"{encoding!r} is no encoding") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        fix = "save it as UTF-8, or name its encoding, such as --encoding cp1252"
        raise BadInput(f"line {line} is not {error.encoding.upper()}; {fix}") from None


def _json_rows(text: str, reader: Reader) -> Rows:
    def load(document: str, where: str) -> Any:
        try:
            return load_json(document, reader.limits.json_depth + 1, parse_float=Decimal)
        except Lasting as error:
            problem = str(error).replace("at line 1, ", "at ") if where != "it" else error
            raise BadInput(f"{where} is {problem}") from None

    if text.lstrip().startswith("["):
        yield from ((f"item {n}", row) for n, row in enumerate(load(text, "it"), 1))
    elif re.match(r"\s*\{[ \t]*[\r\n]", text):
        yield "the object", load(text, "it")
    else:
        for n, line in enumerate(io.StringIO(text, newline=None), 1):
            if line.strip():
                yield f"line {n}", load(line.rstrip(), f"line {n}")


def _table_rows(text: str, kind: str | None, reader: Reader, spelling: Spelling) -> Rows:
    separator, skip = _find_header(text, kind)
    rows = islice(_cells(text, separator), skip, None)
    line, header = next(rows)
    names = [_name(cell) if kind else cell for cell in header]
    for name in names:
        if name and names.count(name) > 1:
            clash = " and ".join(repr(cell) for cell, each in zip(header, names, strict=True) if each == name)
            raise BadInput(f"line {line}: the columns {clash} both stand for {name!r}; keep one")

    def column(*wanted: str) -> Iterator[str]:
        for _, cells in islice(_cells(text, separator), skip + 1, None):
            yield from (cell for name, cell in zip(names, cells, strict=False) if name in wanted)

    spelling = replace(spelling, commas=separator == ",").settled_by(column(*NUMBERS), column("at"))
    for line, cells in rows:
        if cells == header:
            continue
        try:
            if any(cells[len(names) :]) or any(
                cell and not n for n, cell in zip(names[1:], cells[1:], strict=False)
            ):
                raise BadInput(
                    f"it has a cell with no column; put quotes around a cell that holds {separator!r}"
                )
            row = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
            if kind and "at" not in names:
                _refuse_stray_time(row, kind, "an empty column `at`")
            yield f"line {line}", _typed(row, kind, reader, spelling) if kind else row
        except Lasting as error:
            raise BadInput(f"line {line}: {error}") from None


def _cells(text: str, separator: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it starts."""
    table = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for row in table:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = table.line_num + 1
    except csv.Error as error:
        raise BadInput(f"line {line}: {error}; check its quotes") from None


def _find_header(text: str, kind: str | None) -> tuple[str, int]:
    """The separator, and how many rows stand above the header. Only a title has fewer cells than a row."""
    start, candidates = text[:65536], []
    for separator in SEPARATORS:
        for skip, (line, cells) in enumerate(islice(_cells(start, separator, strict=False), TITLE_ROWS)):
            has_sku, width = "sku" in map(_name, cells), sum(map(bool, cells))
            if has_sku or not kind:
                candidates.append(((has_sku, width > 1, -line, width), separator, skip))
    if not candidates:
        columns = ", ".join(FIELDS[kind]) if kind else "one name for each"
        raise BadInput(f"it is not JSON, and has no header row that names its columns ({columns})")
    return max(candidates)[1:]


def _refuse_stray_time(row: dict[str, Any], kind: str, way_out: str) -> None:
    """Yesterday's count, stamped on arrival because its time went unread, would erase today's movements."""
    for name, value in row.items():
        if name not in FIELDS[kind] and isinstance(value, str) and _DATE.match(value):
            raise BadInput(f"{name!r} holds a date; rename it to `at`, or add {way_out} to stamp on arrival")


def _name(cell: str) -> str:
    name = re.sub(r"[\W_]+", "", cell).lower() or cell
    return ALIASES.get(name, name)


def _typed(row: dict[str, str], kind: str, reader: Reader, spelling: Spelling) -> dict[str, Any]:
    body: dict[str, Any] = dict(row)
    for name in row.keys() & FIELDS[kind]:
        cell = row[name]
        try:
            if name in NUMBERS:
                body[name] = f"{spelling.number(cell):f}"
            elif name == "at":
                body[name] = spelling.moment(cell)
            elif name in ("images", "packaging"):
                body[name] = listed(cell, reader.limits.json_depth)
            elif name in ("sku", "id"):
                body[name] = _identifier(cell)
        except Lasting as error:
            raise BadInput(f"{name}: {error}") from None
    return body


def _identifier(cell: str) -> str:
    if re.fullmatch(r"\d[.,]\d+E\+\d+", cell):
        raise BadInput(f"a spreadsheet has rounded {cell!r}; format the column as text and export it again")
    if re.fullmatch(r"(?i)(grand |sub)?totals?:?", cell):
        raise BadInput(f"{cell!r} looks like a sum of the other rows; delete that row")
    return found[1] if (found := re.fullmatch(r'="(.*)"', cell)) else cell
