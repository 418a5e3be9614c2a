"""Reads a table as ERPs and spreadsheets export it, from CSV or XLSX."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

from ...errors import BadInput, Lasting, LimitExceeded
from ..messages.row_format import RowFormat, Shape
from ..messages.values import simplify
from .cells import GROUP_HEADING, Exact, Spelling, identifier, listed
from .delimited import SEPARATORS, Lines, csv_cells, is_report, report_cells
from .limits import FEW_MISSING_CELLS, LONGEST_COLUMN_NAME, MOST_MISSING_CELLS, too_many
from .sheet_rows import SheetRow, Use

TITLE_ROWS = 20
TITLE_LINES = 1000  # Empty lines count here too.
_QUANTITY = re.compile(r"-?\d[\d.,\s]*")
_LOOKS_LIKE_A_HEADING = "looks like a group's heading, with its sums; export it without groups"
_USES = {"sku": Use.CODE, "id": Use.CODE, "quantity": Use.AMOUNT, "change": Use.AMOUNT}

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
        for name, times in Counter(names).items():
            if len(name) > LONGEST_COLUMN_NAME:
                raise too_many("characters", LONGEST_COLUMN_NAME, "the name of a column")
            if times > 1:
                raise BadInput(f"it has two columns called {name!r}; keep one")
        self.shape = self.form.shape(tuple(names)) if self.form else Shape()
        self.kinds = self.form.type.fields if self.form else {}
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
            after_sku = set(names[names.index(self.shape.ours["sku"][0]) :])
            self.unknown = [name for name, _, _ in self.shape.unknown if name in after_sku]

    def rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        header, width = self.header, len(self.header)
        unnamed = [i for i, name in enumerate(header) if i and not name]
        missing = 0
        for line, cells in islice(self.cells(), self.skip + 1, None):
            if width - len(cells) > FEW_MISSING_CELLS:
                missing += width - len(cells)
                if missing > MOST_MISSING_CELLS:
                    raise too_many("missing cells; delete its empty columns", MOST_MISSING_CELLS)
            if cells == header:
                continue
            if type(cells) is SheetRow:
                if self._is_heading(cells):
                    if self.spelling.quirks.has_groups:
                        continue
                    if len(cells.cells) < width and self._is_grouped:
                        raise BadInput(f"line {line}: {cells[0]!r} {_LOOKS_LIKE_A_HEADING}")
                cells.read_as(self._uses)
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
                if (
                    _QUANTITY.fullmatch(cell := row.get(name, ""))
                    or cell.lower() == self.spelling.quirks.zero
                ):
                    fix = "give it an alias. If it holds no stock, --ignore it"
                    raise BadInput(f"line {line}: {name!r} has a number, but is no known location; {fix}")
            quantities = {name: row.pop(name) for name in self.locations if name in row}
            for name, quantity in quantities.items():
                yield line, {**row, "location": name, "quantity": quantity}

    @cached_property
    def _uses(self) -> dict[int, Use]:
        """What each column is read as, by its position. A column that nothing reads is left out."""
        if self.form is None:
            return dict.fromkeys(range(len(self.header)), Use.VALUE)
        shape = self.shape
        others = shape.others if self.form.type.keeps_others else shape.unknown
        uses = {name: Use.VALUE for name, _, _ in (*others, *shape.only)} | dict.fromkeys(
            shape.units, Use.VALUE
        )
        uses |= dict.fromkeys(shape.places, Use.CODE)
        for our, names in self.shape.ours.items():
            uses |= dict.fromkeys(names, _USES.get(our, Use.VALUE))
        uses |= dict.fromkeys([*self.locations, *self.unknown], Use.AMOUNT)
        return {i: uses[name] for i, name in enumerate(self.header) if name in uses}

    def _is_heading(self, cells: list[str]) -> bool:
        """Whether the row is like Odoo's heading of a group: a bold name, and sums, but no SKU or place."""
        return (
            type(cells) is SheetRow
            and cells.starts_bold
            and bool(GROUP_HEADING.fullmatch(cells[0]))
            and all(
                not cell or (_QUANTITY.fullmatch(cell) and self._uses.get(i) is not Use.CODE)
                for i, cell in enumerate(cells[1:], 1)
            )
        )

    @cached_property
    def _is_grouped(self) -> bool:
        """A table with groups starts with a heading, and its other rows are not bold."""
        rows = [cells for _, cells in islice(self.cells(), self.skip + 1, self.skip + 1 + TITLE_ROWS)]
        member = next((cells for cells in rows if not self._is_heading(cells)), None)
        return member is not rows[0] and type(member) is SheetRow and not member.starts_bold

    def refuse_if_heading(self, row: dict[str, Any]) -> None:
        """Refuse a row that looks like a group's heading. Those are bold, but saving as CSV loses that."""
        first, *others = row.values() or [""]
        if (
            len(row) < len(self.header)
            and GROUP_HEADING.fullmatch(first)
            and all(map(_QUANTITY.fullmatch, others))
        ):
            raise BadInput(f"{first!r} {_LOOKS_LIKE_A_HEADING}")

    def typed(self, given: dict[str, Any]) -> dict[str, Any]:
        """Convert the text of cells, under our field names, into the values that a message would hold."""
        values, mark = given.copy(), self.spelling.quirks.text_mark
        nullable = self.form.type.nullable if self.form else ()
        for name, cell in given.items():
            try:
                if name in nullable and cell.lower() == "null":
                    values[name] = None
                elif (kind := self.kinds.get(name)) == "key":
                    values[name] = identifier(cell.removeprefix(mark) if mark and cell[0] == mark else cell)
                elif kind == "number":
                    is_whole = cell.isdigit() and cell.isascii() and len(cell) < 19
                    values[name] = int(cell) if is_whole else f"{self.settled.number(cell):f}"
                elif kind == "time":
                    values[name] = str(cell) if isinstance(cell, Exact) else self.settled.moment(cell)
                elif kind == "list":
                    values[name] = listed(cell, self.max_depth)
            except Lasting as error:
                raise type(error)(f"{name}: {error}") from None
        return values

    @cached_property
    def settled(self) -> Spelling:
        """How the file writes numbers and dates. This reads the whole file, so it runs only when needed."""
        return self.spelling.settled_by(self._cells_of("number"), self._cells_of("time"))

    def _cells_of(self, kind: str) -> Iterator[str]:
        wanted = [name for name in self.kinds if self.kinds[name] == kind]
        if self.form and self.shape.ours.keys() & set(wanted):
            with suppress(BadInput):  # The main pass reports this error, with its line.
                for _, row in self.rows():
                    given = self.form.ours(row, self.shape)
                    yield from (given[name] for name in wanted if given.get(name))


class _Header(NamedTuple):
    """A row that may be the header. The best one has the highest `rank`, and rows above it are a title."""

    rank: tuple[bool, bool, int, int]
    line: int
    skip: int
    names: list[str]


def sheet_table(cells: Cells, form: RowFormat | None, spelling: Spelling, max_depth: int) -> Table | None:
    if (header := max(_headers(cells, form), default=None)) is None:
        return None
    return Table(cells, header.names, header.skip, form, replace(spelling, commas=False), max_depth)


def text_table(lines: Lines, form: RowFormat | None, spelling: Spelling, max_depth: int) -> Table | None:
    """Find the header row, by the separator that gives the best one."""
    found: list[tuple[_Header, str]] = []
    too_large = None
    for separator in SEPARATORS:
        start = partial(csv_cells, lambda: islice(lines(), TITLE_LINES), separator)
        try:
            for header in _headers(start, form):
                found.append((header, separator))
        except BadInput:
            pass  # Bad quoting only rules out this separator.
        except LimitExceeded as error:
            too_large = error
    if too_large and not found:
        raise too_large
    if not found:
        return None
    header, separator = max(found, key=lambda each: each[0].rank)
    split = report_cells if is_report(lines, separator, header.line, len(header.names)) else csv_cells
    spelling = replace(spelling, commas=separator == ",")
    return Table(partial(split, lines, separator), header.names, header.skip, form, spelling, max_depth)


def _headers(cells: Cells, form: RowFormat | None) -> Iterator[_Header]:
    for skip, (line, names) in enumerate(islice(cells(), TITLE_ROWS)):
        has_sku, width = _names_sku(names, form), sum(map(bool, names))
        if has_sku or not form:
            yield _Header((has_sku, width > 1, -line, width), line, skip, names)
        if has_sku and width > 1:
            return


def _names_sku(header: list[str], form: RowFormat | None) -> bool:
    if form is None:
        return "sku" in map(str.lower, header)
    # Asking the mapping about each cell of a wide title would be slow.
    synonyms = (name for name, our in form.type.synonyms.items() if our == "sku")
    spellings = {"sku", simplify(form.fields.get("sku", "sku")), *synonyms}
    return any("sku" in form.shape((name,)).ours for name in set(header) if simplify(name) in spellings) or (
        "+" in form.fields.get("sku", "") and "sku" in form.shape(tuple(dict.fromkeys(header))).ours
    )
