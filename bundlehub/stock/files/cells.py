"""Reads numbers, times and lists as spreadsheets write them, and refuses what could mean two things."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from ...errors import BadInput
from ...jsontext import load_json
from ..messages.amounts import split_amount
from ..messages.values import DOTNET_TIME, EPOCH, split_list

_SIGNED = re.compile(
    r"\((?P<bracketed>.*)\)|(?P<trailing>.*)-|[-\u2212](?P<leading>.*)|\+?(?P<plain>.*)", re.S
)
_SPACED = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([./-])(\d{1,2})\2(\d{1,4})(?:[ T,]+(.*))?")
_NAMED_DATES = [
    f"{day}{time}"
    for month in ("%b", "%B")
    for day in (f"%d {month} %Y", f"%d-{month}-%Y", f"{month} %d %Y")
    for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
]

#: Binary arithmetic leaves a residue beyond these places, such as 5.55e-17 for 0.1 + 0.2 - 0.3.
DECIMAL_PLACES = 10

#: Odoo heads each group with a bold row such as "WH/Stock (12)", which holds the group's sums.
GROUP_HEADING = re.compile(r".* \(\d+\)")
_TOTAL = r"(?P<total>'?(?i:(grand |sub)?totals?):?'?)"
_ERROR = r"(?P<error>#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!))"
_IDENTIFIER = re.compile(
    rf'(?P<rounded>\d[.,]\d+E\+\d+)|{_TOTAL}|{_ERROR}|="(?P<quoted>.*)"|\[(?P<coded>[^\]]+)\]\s.+'
)


class Exact(str):
    """A cell that a workbook holds as a number, so its point is certainly a decimal point."""


class Dated(Exact):
    """A cell that a workbook holds as a date."""


class TotalRow(BadInput):
    pass


class Quirks(NamedTuple):
    """What one system's export writes in a way of its own."""

    zero: str | None = None  # Its words for a quantity of 0.
    text_mark: str = ""  # What it puts before a code, so that a spreadsheet keeps the leading zeros.
    has_groups: bool = False  # Whether a bold row with their sums may head a group of rows.


@dataclass(frozen=True)
class Spelling:
    """How a file writes numbers and dates. `commas` is whether commas separate its cells."""

    decimal: str | None = None
    date_format: str | None = None
    commas: bool = True
    day_first: bool | None = None
    quirks: Quirks = Quirks()

    def settled_by(self, numbers: Iterable[str], times: Iterable[str]) -> "Spelling":
        """Infer the decimal mark and the date order from the unambiguous cells, if those all agree."""
        marks: set[str] = set()
        for number in numbers:
            if number.isdigit() or isinstance(number, Exact) or len(marks) == 2:
                continue
            digits = _SPACED.sub("", split_amount(number)[0]).strip("+-()")
            fitting = [mark for mark in ".," if _read(digits, mark) is not None]
            marks.update(fitting if len(fitting) == 1 else ())
        dates = (found for text in times if (found := _NUMERIC_DATE.fullmatch(text)) and len(found[1]) < 3)
        orders = {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[3])) > 12}
        return replace(
            self,
            decimal=self.decimal or (marks.pop() if len(marks) == 1 else None),
            day_first=orders.pop() if len(orders) == 1 else None,
        )

    def number(self, text: str) -> Decimal:
        if type(text) is Exact:
            return Decimal(text)
        if text.lower() == self.quirks.zero:
            return Decimal(0)
        signed = _SIGNED.fullmatch(text)
        assert signed and signed.lastgroup
        digits = _SPACED.sub("", signed[signed.lastgroup])
        readings = {mark: _read(digits, mark) for mark in ([self.decimal] if self.decimal else ".,")}
        found = {number for number in readings.values() if number is not None}
        if not found:
            raise BadInput(f"{text!r} is no number; write it like 1234.5")
        if len(found) > 1 and not (self.commas and "." in digits):
            either = " or ".join(map(str, sorted(found)))
            raise BadInput(
                f"{text!r} could be {either}; name the decimal mark with --decimal . or --decimal ,"
            )
        number = next(number for number in readings.values() if number is not None)
        if number.adjusted() < -DECIMAL_PLACES and "e" in digits.lower():
            return Decimal(0)
        return number if signed.lastgroup == "plain" else number.copy_negate()

    def moment(self, text: str) -> str:
        """The time in ISO 8601, with a time of day or a zone only if the text has one."""
        if (EPOCH.fullmatch(text) or DOTNET_TIME.fullmatch(text)) and not self.date_format:
            return text
        has_clock = (
            re.search("%[HIXcTR]", self.date_format) if self.date_format else re.search(r":|\dT\d", text)
        )
        moment = self._moment(text)
        return moment.isoformat() if has_clock or moment.time() != time.min else moment.date().isoformat()

    def _moment(self, text: str) -> datetime:
        if self.date_format:
            formats = [self.date_format]
        else:
            text = re.sub(r"(?i)(?<!\s)\s*(UTC|GMT)$", "Z", text)
            with suppress(ValueError):
                return datetime.fromisoformat(_year_first(text, self.day_first).upper())
            text, formats = text.replace(",", ""), _NAMED_DATES
        for each in formats:
            try:
                return datetime.strptime(text, each)  # noqa: DTZ007
            except ValueError:
                continue
            except re.error:
                raise BadInput("--date-format has a part twice; %m is the month and %M the minute") from None
        raise BadInput(f"{text!r} is no time; write it like 2026-12-01T08:00:00Z, or give its --date-format")


def _read(digits: str, mark: str) -> Decimal | None:
    group = re.escape("," if mark == "." else ".")
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+"
    if re.fullmatch(rf"(?=[0-9.,])({whole})({re.escape(mark)}[0-9]+)?([eE][+-]?[0-9]{{1,3}})?", digits):
        return Decimal(re.sub(group, "", digits).replace(mark, "."))
    return None


def _year_first(text: str, day_first: bool | None) -> str:
    if not (found := _NUMERIC_DATE.fullmatch(text)):
        return text
    first, mark, second, third, clock = found.groups()
    if len(first) == 4:
        year, month, day = first, second, third
    elif len(third) != 4:
        return text
    elif day_first or (day_first is None and mark == ".") or int(first) > 12 or int(first) == int(second):
        day, month, year = first, second, third
    elif day_first is False or int(second) > 12:
        month, day, year = first, second, third
    else:
        example = f"%d{mark}%m{mark}%Y" + (" %H:%M" + ":%S" * (clock.count(":") > 1) if clock else "")
        raise BadInput(
            f"{text!r} could have the day or the month first; say which: --date-format '{example}'"
        )
    clock = re.sub(r"^(?=\d:)", "0", clock or "00:00")
    if noon := re.fullmatch(r"(?i)(\d\d)(:[\d:]+)\s*([AP])M", clock):
        clock = f"{int(noon[1]) % 12 + (12 if noon[3] in 'Pp' else 0):02}{noon[2]}"
    return f"{year}-{month:0>2}-{day:0>2}T{clock.replace(' ', '')}"


def listed(text: str, max_depth: int) -> Any:
    """Read a cell that holds a list: either JSON, or items separated by |, line breaks or commas."""
    if text.startswith("["):
        return load_json(text, max_depth, parse_float=Decimal)
    return split_list(text)


def identifier(cell: str) -> str:
    """Read a SKU or an id. Excel may wrap one as `="007"`, and Odoo writes a product as `[A-1] Mug`."""
    if type(cell) is Dated:
        raise BadInput(f"a spreadsheet has turned it into the date {cell}; format the column as text")
    if not (found := _IDENTIFIER.fullmatch(cell)):
        return cell
    if found["rounded"]:
        raise BadInput(f"a spreadsheet has rounded {cell!r}; format the column as text and export it again")
    if found["error"]:
        raise BadInput(f"{cell} is the error of a spreadsheet's formula")
    if found["total"]:
        raise TotalRow(f"{cell!r} looks like a sum of other rows, but is not theirs; delete that row")
    return found["coded"] or found["quoted"]
