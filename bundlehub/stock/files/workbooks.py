"""Reads the sheets of an XLSX file as rows of text."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from ...errors import BadInput, LimitExceeded
from ...settings import MB
from .cells import GROUP_HEADING, Dated, Exact

# All of a workbook's distinct texts are read into memory. A million rows unpack to about 300 MB.
LARGEST_UNPACKED = 1024 * MB


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as book:
        return [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]


def sheet_cells(path: Path, name: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its number."""
    with _opened(path) as book:
        sheet = book[name]
        sheet.reset_dimensions()  # Some programs state a size that would cut rows off.
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = [_text(cell, number) for cell in row]
            if any(cells) and not (GROUP_HEADING.fullmatch(cells[0]) and row[0].font.bold):
                yield number, cells


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import openpyxl  # It takes longer to import than most commands take to run.

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED:
                raise LimitExceeded(
                    f"it unpacks to more than {LARGEST_UNPACKED // MB:,} MB; export it as CSV"
                )
        warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and extensions.
        with (
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            yield book
    except (BadInput, LimitExceeded):
        raise
    except Exception as error:  # A damaged file can fail in zipfile, zlib, the XML parser or openpyxl.
        raise BadInput(f"it cannot be read as an XLSX workbook ({error})") from None


def _text(cell: Any, line: int) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        raise BadInput(f"line {line}: the cell {cell.coordinate} holds the error {value}")
    if isinstance(value, datetime):
        shows_clock = value.time() != time.min or "h" in cell.number_format.lower()
        return Dated(value.isoformat() if shows_clock else value.date().isoformat())
    if type(value) not in (int, float):
        return str(value).strip()
    if abs(value) >= 10**15:  # Excel keeps 15 digits, so a longer code has lost its end.
        return Exact(f"{value:.14E}")
    text = f"{Decimal(f'{value:.15g}'):f}"
    return Exact(text.zfill(len(cell.number_format)) if set(cell.number_format) == {"0"} else text)
