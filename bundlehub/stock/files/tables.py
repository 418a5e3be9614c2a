"""Reads a table as ERPs and spreadsheets export it, from CSV or XLSX."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

from ...errors import BadInput, Lasting
from ..messages.row_format import RowFormat, Shape
from .cells import GROUP_HEADING, Exact, Spelling, identifier, listed

SEPARATORS = ",;\t|"
TITLE_ROWS = 20
NUMBERS = ("quantity", "change", "price")
CODES = ("hscode", "barcode", "gtin", "ean", "upc")
_QUANTITY = re.compile(r"(?i)-?\d[\d.,\s]*|not stocked")

#: Yields the rows that are not empty, each with its line number. Every call starts from the beginning.
Cells = Callable[[], Iterator[tuple[int, list[str]]]]


@dataclass
class Table:
    """A table with its header. With no `form`, the rows keep their column names and their text."""

    cells: Cells
    header: list[str]
    skip: int
    form: RowFormat | None
    spelling: Spelling
    max_depth: int

    def __post_init__(self) -> None:
        names = [name for name in self.header if name]
        for name in names:
            if names.count(name) > 1:
                raise BadInput(f"it has two columns called {name!r}; keep one")
        self.shape = self.form.shape(tuple(names)) if self.form else Shape()
        self.numbers = NUMBERS if self.form and self.form.kind != "catalog" else ()
        self.locations: list[str] = []
        self.unknown: list[str] = []  # Columns that may be those of locations without an alias.
        if (
            self.form
            and self.form.kind == "inventory"
            and not self.shape.ours.keys() & {"quantity", "change"}
        ):
            # Then each location may have a column of its own.
            self.locations = [name for name, _, _ in self.shape.others if self.form.places.named(name)]
        if self.form and self.locations:
            others = (name for name in names if name not in self.locations)
            self.shape = self.form.shape((*others, "location", "quantity"))
            after_sku = names[names.index(self.shape.ours["sku"][0]) :]
            self.unknown = [
                name for name, simple, _ in self.shape.others if name in after_sku and simple not in CODES
            ]

    def rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        header, width = self.header, len(self.header)
        unnamed = [i for i, name in enumerate(header) if i and not name]
        for line, cells in islice(self.cells(), self.skip + 1, None):
            if cells == header:
                continue
            if (len(cells) > width and any(cells[width:])) or (
                unnamed and any(cells[i] for i in unnamed if i < len(cells))
            ):
                raise BadInput(
                    f"line {line}: it has a cell with no column; put quotes around a separator in a cell"
                )
            row = dict(zip(header, cells, strict=False))
            if "" in cells or "" in row:
                row = {name: cell for name, cell in row.items() if name and cell}
            if not self.locations:
                yield line, row
                continue
            for name in self.unknown:
                if _QUANTITY.fullmatch(row.get(name, "")):
                    fix = "give it an alias, or --ignore it"
                    raise BadInput(f"line {line}: {name!r} has a number, but is no known location; {fix}")
            quantities = {name: row.pop(name) for name in self.locations if name in row}
            for name, quantity in quantities.items():
                yield line, {**row, "location": name, "quantity": quantity}

    def refuse_if_heading(self, row: dict[str, Any]) -> None:
        """Refuse a row that looks like a group's heading. Those are bold, but saving as CSV loses that."""
        first, *others = row.values() or [""]
        if (
            len(row) < len(self.header)
            and GROUP_HEADING.fullmatch(first)
            and all(map(_QUANTITY.fullmatch, others))
        ):
            raise BadInput(f"{first!r} looks like a group's heading, with its sums; export it without groups")

    def typed(self, given: dict[str, Any]) -> dict[str, Any]:
        """Convert the text of cells, under our field names, into the values that a message would hold."""
        values = given.copy()
        for name, cell in given.items():
            try:
                if name == "sku" or name == "id":
                    values[name] = identifier(cell)
                elif name in self.numbers:
                    is_whole = cell.isdigit() and cell.isascii() and len(cell) < 19
                    values[name] = int(cell) if is_whole else f"{self.settled.number(cell):f}"
                elif name == "at":
                    values[name] = str(cell) if isinstance(cell, Exact) else self.settled.moment(cell)
                elif name in ("images", "packaging"):
                    values[name] = listed(cell, self.max_depth)
            except Lasting as error:
                raise type(error)(f"{name}: {error}") from None
        return values

    @cached_property
    def settled(self) -> Spelling:
        """How the file writes numbers and dates. This reads the whole file, so it runs only when needed."""
        return self.spelling.settled_by(self._column(*NUMBERS), self._column("at"))

    def _column(self, *wanted: str) -> Iterator[str]:
        if self.form and self.shape.ours.keys() & set(wanted):
            with suppress(BadInput):  # The main pass reports this error, with its line.
                for _, row in self.rows():
                    given = self.form.ours(row, self.shape)
                    yield from (given[name] for name in wanted if given.get(name))


def find_table(
    ways: dict[str, Cells], form: RowFormat | None, spelling: Spelling, max_depth: int
) -> Table | None:
    """Find the header row, by the separator that gives the best one. Rows above it are taken for a title."""
    candidates = []
    for separator, cells in ways.items():
        try:
            for skip, (line, header) in enumerate(islice(cells(), TITLE_ROWS)):
                has_sku, width = _names_sku(header, form), sum(map(bool, header))
                if has_sku or not form:
                    candidates.append(((has_sku, width > 1, -line, width), separator, skip, header))
        except BadInput:
            if len(ways) == 1:  # With several separators to try, bad quoting only rules out this one.
                raise
    if not candidates:
        return None
    _, separator, skip, header = max(candidates, key=lambda candidate: candidate[0])
    return Table(ways[separator], header, skip, form, replace(spelling, commas=separator == ","), max_depth)


def csv_ways(lines: Callable[[], Iterable[str]]) -> dict[str, Cells]:
    return {separator: partial(_csv_cells, lines, separator) for separator in SEPARATORS}


def _names_sku(header: list[str], form: RowFormat | None) -> bool:
    if form is None:
        return "sku" in map(str.lower, header)
    return any("sku" in form.shape((name,)).ours for name in header) or (
        "+" in form.fields.get("sku", "") and "sku" in form.shape(tuple(dict.fromkeys(header))).ours
    )


def _csv_cells(lines: Callable[[], Iterable[str]], separator: str) -> Iterator[tuple[int, list[str]]]:
    table = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in table:
            if any(cells := list(map(str.strip, row))):
                yield line, cells
            line = table.line_num + 1
    except csv.Error as error:
        raise BadInput(f"line {line}: {error}; check its quotes") from None
