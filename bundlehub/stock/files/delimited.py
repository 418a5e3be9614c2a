"""Splits lines of text into cells, at commas or at another separator."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice

from ...errors import BadInput
from .limits import LONGEST_ROW, MOST_COLUMNS, too_many

SEPARATORS = ",;\t|"
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

#: Yields a file's lines. Every call starts from the beginning.
Lines = Callable[[], Iterator[str]]


def csv_cells(lines: Lines, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its first line. A cell in quotes may hold several lines."""
    line, length = 1, 0

    def measured() -> Iterator[str]:
        nonlocal length
        for text in lines():
            if (length := length + len(text)) > LONGEST_ROW:
                raise too_many("characters", LONGEST_ROW, f"the row at line {line}")
            yield text

    table = csv.reader(measured(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in table:
            if len(row) > MOST_COLUMNS:
                raise too_many("columns", MOST_COLUMNS, f"line {line}")
            if table.line_num > line and separator == "\t" and any("\t" in cell for cell in row):
                raise csv.Error(f"a cell that starts with a quote takes in all up to line {table.line_num}")
            if any(cells := list(map(str.strip, row))):
                yield line, cells
            line, length = table.line_num + 1, 0
    except csv.Error as error:
        raise BadInput(f"line {line}: {error}; check its quotes") from None


def is_report(lines: Lines, separator: str, header_line: int, width: int) -> bool:
    """Whether each line is a whole row, so that a lone quote is only part of a cell's text.

    Spreadsheets put quotes around a cell that holds one. Reports with tabs or bars, such as Amazon's, do not.
    """
    return separator in "\t|" and all(
        line.count(separator) == width - 1 or not line.strip()
        for line in islice(lines(), header_line - 1, None)
    )


def report_cells(lines: Lines, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The lines that are not empty, each as one row."""
    for number, line in enumerate(lines(), 1):
        cells = list(map(str.strip, line.split(separator)))
        if '"' in line:
            cells = list(map(_unquoted, cells))
        if any(cells):
            yield number, cells


def _unquoted(cell: str) -> str:
    found = _QUOTED.fullmatch(cell)
    return found[1].replace('""', '"').strip() if found else cell
