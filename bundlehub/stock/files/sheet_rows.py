"""A row of a workbook. What one of its cells stands for depends on how that cell's column is used."""

import re
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum, auto

from msgspec import Struct

from ...errors import BadInput
from .cells import Exact

GENERAL = "General"

# Padding, a fill character, a colour and a locale add nothing to the text that a format shows.
_FORMAT_PART = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|[_*].|\[(?:[A-Za-z]+\d*|\$-\w+)\]|(?P<sign>.)'
)
_PLAIN_SIGNS = "-+() :"


class Use(Enum):
    CODE = auto()  # It names something, so it is the text that the cell shows.
    AMOUNT = auto()  # It adds to stock, so it must belong to one row.
    VALUE = auto()


class Cell(Struct, gc=False):
    text: str
    format: str = GENERAL
    is_bold: bool = False
    #: Why the cell has no value, as the end of the sentence "The cell A2 ...".
    problem: str | None = None
    #: Whether it stands for a cell above it, with which it is merged.
    is_merged: bool = False


class SheetRow(list[str]):
    """The text of each cell. `cells` has those that are not empty, by their position."""

    def __init__(self, number: int, cells: dict[int, Cell]) -> None:
        super().__init__([""] * (max(cells) + 1))
        for position, cell in cells.items():
            self[position] = cell.text
        self.number, self.cells = number, cells
        self.starts_bold = 0 in cells and cells[0].is_bold

    def read_as(self, uses: Mapping[int, Use]) -> None:
        """Give each code the text that its cell shows, and refuse a used cell whose value is unknown."""
        for position, cell in self.cells.items():
            if (use := uses.get(position)) is None:
                continue
            if cell.problem:
                raise self._refusal(position, cell.problem)
            if use is Use.AMOUNT and cell.is_merged:
                raise self._refusal(position, "is merged with the one above; give each row its own quantity")
            if use is Use.AMOUNT or cell.format == GENERAL:
                continue
            shown = shown_text(cell)
            if use is Use.CODE and shown is None:
                problem = f"holds {cell.text}, which its format {cell.format!r} may show otherwise"
                raise self._refusal(position, f"{problem}; store the column as text")
            if use is Use.CODE and shown:
                self[position] = shown
            elif shown and shown.isdigit():  # A barcode keeps its leading zeros.
                self[position] = type(cell.text)(shown)

    def _refusal(self, position: int, problem: str) -> BadInput:
        from openpyxl.utils import get_column_letter

        return BadInput(
            f"line {self.number}: the cell {get_column_letter(position + 1)}{self.number} {problem}"
        )


def shown_text(cell: Cell) -> str | None:
    """What a spreadsheet shows. It is None if that hides digits, or depends on the reader's language."""
    if type(cell.text) is Exact and "E" not in cell.text:
        return _shown_number(Decimal(cell.text), _sections(cell.format))
    if type(cell.text) is str and "@" in cell.format:
        parts = _sections(cell.format)[-1]
        if (True, "@") in parts:
            return "".join(cell.text if part == (True, "@") else part[1] for part in parts).strip()
    return cell.text


def _sections(number_format: str) -> list[list[tuple[bool, str]]]:
    """Split a format at its semicolons. Each part says whether it has a meaning, or is shown as it is."""
    sections: list[list[tuple[bool, str]]] = [[]]
    for part in _FORMAT_PART.finditer(re.sub(r"(?i)^general(?=$|[;_])", "@", number_format)):
        if part["sign"] == ";":
            sections.append([])
        elif part.lastgroup:
            text = part[part.lastgroup]
            sections[-1].append((part.lastgroup == "sign" and text not in _PLAIN_SIGNS, text))
    return sections


def _shown_number(number: Decimal, sections: list[list[tuple[bool, str]]]) -> str | None:
    parts = sections[0]
    signs = "".join(text for has_meaning, text in parts if has_meaning)
    if signs == "@":
        return "".join(f"{number:f}" if has_meaning else text for has_meaning, text in parts).strip()
    found = re.fullmatch(r"(?P<grouped>#,##)?#*(?P<whole>0*)(?:\.(?P<places>0+))?", signs)
    if not (signs and found) or number < 0 or (found["grouped"] and number >= 1000):
        return None
    whole, _, fraction = f"{number:f}".partition(".")
    places = len(found["places"] or "")
    if len(fraction) > places or (not number and len(sections) > 2):
        return None
    digits = list(
        whole.lstrip("0").zfill(len(found["whole"])) + (f".{fraction:0<{places}}" if places else "")
    )
    # Digits fill the format from the right, and its first placeholder takes all that are left.
    first = next(i for i, (has_meaning, _) in enumerate(parts) if has_meaning)
    shown = []
    for i, (has_meaning, text) in reversed(list(enumerate(parts))):
        if not has_meaning:
            shown.append(text)
        elif i == first:
            shown.append("".join(digits))
        elif digits:
            shown.append(digits.pop())
    return "".join(reversed(shown)).strip() or None
