"""Reads the list that `add --file` is given."""

import csv
import re
from typing import BinaryIO

from ...errors import BadInput, BadReference
from ...models.bundles.references import parse_reference
from ...settings import get_settings

LONGEST_LINE = 100_000


def read_references(file: BinaryIO) -> list[tuple[str, str]]:
    """Return pairs of position and reference.

    Newlines, commas, semicolons and tabs separate references, and # starts a comment.
    """
    try:
        lines = file.read().decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise BadInput(f"{file.name} is not UTF-8 text; save it as UTF-8") from None
    found = []
    for number, line in enumerate(lines, 1):
        place = f"{file.name}, line {number}: "
        if len(line) > LONGEST_LINE:
            raise BadInput(f"{place}it is too long; give one repository a line")
        text = re.sub(r"[;\t]", ",", re.sub(r"(^|\s)#.*", "", line))
        cells = [cell for cell in next(csv.reader([text], skipinitialspace=True), []) if cell.strip()]
        # In a table, a note such as "forms/validation" would pass for a repository.
        if len(cells) > 1 and not all(map(_is_reference, cells)):
            raise BadInput(f"{place}this looks like a table; keep only the column of repositories")
        found += [(place, cell) for cell in cells]
    if not found:
        raise BadInput(f"{file.name} names no repository")
    return found


def _is_reference(text: str) -> bool:
    try:
        parse_reference(text, get_settings())
    except BadReference:
        return False
    return True
