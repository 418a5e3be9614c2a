"""Opens a file of updates as rows: JSON Lines, a JSON array, one JSON object, CSV or XLSX."""

import codecs
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from ...errors import BadInput
from ..messages.row_format import FIELDS, RowFormat
from .cells import Spelling
from .json_files import Documents, Opener, read_array, read_objects
from .limits import LONGEST_JSON, LONGEST_ROW, too_many
from .tables import Table, sheet_table, text_table

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CHARACTERS_TO_TELL_THE_FORMAT = 64 * 1024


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
    opened = partial(_as_text, path, encoding or json.detect_encoding(start))
    with opened() as text:
        first = text.read(_CHARACTERS_TO_TELL_THE_FORMAT).lstrip()[:1]
    if first == "[":
        return read_array(opened, max_depth)
    if first == "{":
        return read_objects(opened, partial(_lines, opened, LONGEST_JSON), max_depth)
    if table := text_table(partial(_lines, opened, LONGEST_ROW), form, spelling, max_depth):
        return table
    raise _no_header(form, "it is not JSON, and has")


def _sheet(
    path: Path, form: RowFormat | None, spelling: Spelling, max_depth: int, chosen: str | None
) -> Table:
    from .workbooks import Workbook  # openpyxl takes longer to import than most commands take to run.

    sheets = Workbook(path).sheets
    if chosen is not None and chosen not in sheets:
        raise BadInput(f"it has no sheet {chosen!r}, but {', '.join(map(repr, sheets))}")
    tables = {
        name: table
        for name in ([chosen] if chosen else sheets)
        if (table := sheet_table(sheets[name].rows, form, spelling, max_depth))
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


@contextmanager
def _as_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    try:
        file = path.open(encoding=encoding, newline="")
    except LookupError:
        raise BadInput(f"{encoding!r} is no encoding") from None
    try:
        with file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError:
        name = codecs.lookup(encoding).name.upper().removesuffix("-SIG")
        fix = "save it as UTF-8, or name its encoding, such as --encoding cp1252"
        raise BadInput(f"line {_first_bad_line(path, encoding)} is not {name}; {fix}") from None


def _first_bad_line(path: Path, encoding: str) -> int:
    number = 1
    with path.open(encoding=encoding, errors="replace") as file, suppress(UnicodeError):
        while (text := file.readline(LONGEST_ROW)) and "\ufffd" not in text:
            number += text.endswith("\n")
    return number


def _lines(opened: Opener, longest: int) -> Iterator[str]:
    with opened() as file:
        for number, line in enumerate(iter(partial(file.readline, longest + 1), ""), 1):
            if len(line) > longest:
                raise too_many("characters", longest, f"line {number}")
            yield line.removesuffix("\x1a")
