"""Reads the sheets of an XLSX file as rows of text.

openpyxl knows the formats and the dates. We do not use its reader, which has no limits, cannot open Strict
Open XML, and tells neither merged cells nor uncalculated formulas while it streams.
"""

import sys
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils.cell import column_index_from_string, range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601
from openpyxl.utils.escape import unescape

from ...errors import LimitExceeded
from ...settings import MB
from . import limits
from .cells import DECIMAL_PLACES, Dated, Exact
from .limits import too_many
from .sheet_rows import GENERAL, Cell, SheetRow
from .workbook_parts import Parts, refusing_damage

_LONGEST_FORMAT = 255  # The same as Excel's.
_COST_OF_A_CELL = 32  # In characters, beyond its text.
_EAST_ASIAN_DATES = (*range(27, 37), *range(50, 59))  # Built-in formats that openpyxl lacks.
_TRUE = ("1", "true")
_UNCALCULATED = "holds a formula that was never calculated; recalculate it in a spreadsheet, and save it"


class Style(NamedTuple):
    format: str = GENERAL
    is_bold: bool = False


_NO_STYLE = Style()
_is_date_format = lru_cache(maxsize=1024)(is_date_format)


class Workbook:
    """`sheets` has the visible sheets, by their names."""

    def __init__(self, path: Path) -> None:
        self.sheets: dict[str, Sheet] = {}
        self.texts: list[str] = []
        self.styles: dict[str, Style] = {}
        self.epoch, self.is_calculated = WINDOWS_EPOCH, True
        with refusing_damage():
            self.parts = Parts(path)
            main = next((part for _, kind, part in self.parts.links("") if kind == "officeDocument"), "")
            links = list(self.parts.links(main))
            self._read_sheets(main, {name: part for name, kind, part in links if kind == "worksheet"})
            by_kind = {kind: part for _, kind, part in links if part in self.parts.members}
            if "styles" in by_kind:
                self._read_styles(by_kind["styles"])
            if "sharedStrings" in by_kind:
                self._read_texts(by_kind["sharedStrings"])
        # Many cells can refer to one long text, so their total has a limit of its own.
        self.most_text = max(limits.ALWAYS_READ, limits.MOST_EXPANSION * self.parts.packed)

    def _read_sheets(self, main: str, parts: dict[str, str]) -> None:
        if len(parts) > limits.MOST_SHEETS:
            raise too_many("sheets", limits.MOST_SHEETS)
        if len(set(parts.values())) < len(parts):
            raise ValueError("two of its sheets are one")
        for parent, tag, given, _ in self.parts.elements(main, {"sheet", "workbookPr", "calcPr"}):
            if tag == "sheet":
                link = next((value for name, value in given.items() if name.endswith(":id")), "")
                if link in parts and given.get("state", "visible") == "visible":
                    self.sheets[given["name"]] = Sheet(self, parts.pop(link))
            elif parent == "workbook" and given.get("date1904") in _TRUE:
                self.epoch = MAC_EPOCH
            elif given.get("fullCalcOnLoad") in _TRUE:
                self.is_calculated = False

    def _read_styles(self, part: str) -> None:
        formats = {str(number): text for number, text in BUILTIN_FORMATS.items()}
        formats |= dict.fromkeys(map(str, _EAST_ASIAN_DATES), "yyyy-mm-dd")
        bold_fonts: list[bool] = []
        is_bold = False
        for parent, tag, given, _ in self.parts.elements(part, {"numFmt", "b", "font", "xf"}):
            if parent == "numFmts":
                formats[given["numFmtId"]] = given.get("formatCode", "")[:_LONGEST_FORMAT] or GENERAL
            elif tag == "b":
                is_bold = given.get("val", "1") in _TRUE
            elif parent == "fonts":
                bold_fonts.append(is_bold)
                is_bold = False
            elif parent == "cellXfs":
                font = int(given.get("fontId", 0))
                self.styles[str(len(self.styles))] = Style(
                    formats.get(given.get("numFmtId", "0"), GENERAL),
                    font < len(bold_fonts) and bold_fonts[font],
                )
            if max(len(formats), len(bold_fonts), len(self.styles)) > limits.MOST_STYLES:
                raise too_many("styles", limits.MOST_STYLES)

    def _read_texts(self, part: str) -> None:
        text, size = "", 0
        for _, tag, _, more in self.parts.elements(part, {"si", "t"}):
            if tag == "t":
                text = _joined(text, more)
                continue
            self.texts.append(_plain(text))
            text, size = "", size + sys.getsizeof(self.texts[-1])
            if size > limits.LARGEST_TEXTS:
                raise LimitExceeded(
                    f"its texts take more than {limits.LARGEST_TEXTS // MB} MB; export it as CSV"
                )

    def cell(self, given: dict[str, str], value: str, formula: str | None) -> Cell | None:
        """Read one cell from its attributes and its saved value. An empty cell gives None."""
        # A program that calculates nothing saves 0, and asks the spreadsheet to calculate when it opens.
        kind = given.get("t", "n")
        if formula is not None and (
            (not value and kind != "str") or (value in ("", "0") and not self.is_calculated)
        ):
            return Cell(f"={formula}", problem=_UNCALCULATED)
        if not value:
            return None
        style = self.styles.get(given.get("s", "0"), _NO_STYLE)
        if kind == "s":
            text = self.texts[int(value)]
        elif kind == "e":
            return Cell(value, problem=f"holds the error {value[:20]}")
        elif kind == "b":
            text = str(value in _TRUE)
        elif kind not in ("n", "d"):
            text = _plain(value)
        else:
            try:
                text = self._number_or_date(kind, value, style.format)
            except (ValueError, ArithmeticError):
                return Cell(value, problem=f"holds {value[:30]!r}, which is not the number or date it claims")
        return Cell(text, *style) if text else None

    def _number_or_date(self, kind: str, value: str, number_format: str) -> str:
        if kind == "n" and not _is_date_format(number_format):
            return _number(value)
        moment = from_ISO8601(value) if kind == "d" else from_excel(float(value), self.epoch)
        if isinstance(moment, datetime) and moment.time() == time.min and "h" not in number_format.lower():
            moment = moment.date()
        return Dated(moment.isoformat() if isinstance(moment, datetime) else moment)


class Sheet:
    def __init__(self, book: Workbook, part: str) -> None:
        self.book, self.part = book, part

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not empty, each with its number. A merged cell counts in each of its rows."""
        above: dict[int, tuple[int, Cell]] = {}
        size = 0
        with refusing_damage():
            merges = self._merges
            for number, cells in self._own_cells():
                if above:
                    above = {position: each for position, each in above.items() if each[0] >= number}
                    cells |= {position: cell for position, (_, cell) in above.items()}
                for position, cell in cells.items() if merges else ():
                    if last := merges.get((number, position)):
                        above[position] = last, replace(cell, is_merged=True)
                row = SheetRow(number, cells)
                size += len(row) + sum(map(len, row)) + _COST_OF_A_CELL * len(cells)
                if size > self.book.most_text:
                    raise LimitExceeded(
                        f"its cells hold more than {limits.MOST_EXPANSION} times its size; export it as CSV"
                    )
                yield number, row

    @cached_property
    def _merges(self) -> dict[tuple[int, int], int]:
        """The last row of each merged range, by its first cell. A sheet lists them only after its rows."""
        merges = {}
        for _, _, given, _ in self.book.parts.elements(self.part, {"mergeCell"}):
            column, row, _, last = range_boundaries(given["ref"])
            if column and row and last and last > row:
                merges[row, column - 1] = last
            if len(merges) > limits.MOST_MERGES:
                raise too_many("merged cells", limits.MOST_MERGES)
        return merges

    def _own_cells(self) -> Iterator[tuple[int, dict[int, Cell]]]:
        cells: dict[int, Cell] = {}
        number, position, value, inline, formula = 0, -1, "", "", None
        for parent, tag, given, text in self.book.parts.elements(self.part, {"row", "c", "v", "t", "f"}):
            if tag == "v":
                value = text.strip()
            elif tag == "c":
                letters = given.get("r", "").rstrip("0123456789")
                position = column_index_from_string(letters) - 1 if letters else position + 1
                if cell := self.book.cell(given, inline or value, formula):
                    if position >= limits.MOST_COLUMNS:
                        raise too_many("columns", limits.MOST_COLUMNS)
                    cells[position] = cell
                value, inline, formula = "", "", None
            elif tag == "t":
                inline = _joined(inline, text)
            elif tag == "f":
                formula = text
            elif parent == "sheetData":
                number = int(float(given.get("r", number + 1)))
                if number > limits.MOST_ROWS:
                    raise too_many("rows", limits.MOST_ROWS)
                if cells:
                    yield number, cells
                cells, position = {}, -1


def _joined(text: str, more: str) -> str:
    """A cell's text comes in several runs if parts of it have fonts of their own."""
    if len(text) + len(more) > limits.LONGEST_CELL:
        raise too_many("characters", limits.LONGEST_CELL, "a cell")
    return text + more


def _plain(text: str) -> str:
    """Decode what XML cannot hold, such as `_x000D_` for a carriage return."""
    if "_x" in text:
        text = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.strip()


def _number(value: str) -> Exact:
    if value.isdigit() and len(value) <= 15 and value[0] != "0":
        return Exact(value)
    number = float(value)
    if not abs(number) < 10**15:  # Excel keeps 15 digits, so a longer code has lost its end.
        return Exact(f"{Decimal(int(number)):.14E}")
    return Exact(f"{Decimal(f'{round(number, DECIMAL_PLACES) or 0:.15g}'):f}")
