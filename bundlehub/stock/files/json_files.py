"""Reads a file of JSON: an array, JSON Lines or one object."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from typing import IO, Any

from ...errors import BadInput, Lasting, LimitExceeded
from ...jsontext import load_json
from ...settings import MB
from .delimited import Lines
from .limits import LONGEST_JSON, MOST_DIGITS, MOST_JSON_VALUES, too_many

_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_TOO_LARGE = (
    f"larger than {LONGEST_JSON // MB} MB or {MOST_JSON_VALUES:,} values;"
    " write each update as one item of an array, or on a line of its own"
)

#: Opens the file as text, from its beginning.
Opener = Callable[[], AbstractContextManager[IO[str]]]


@dataclass(frozen=True)
class Documents:
    """Parsed JSON bodies, each with its number. `unit` says whether that is a line's or an item's."""

    rows: Callable[[], Iterator[tuple[int, Any]]]
    unit: str


def read_array(opened: Opener, max_depth: int) -> Documents:
    with opened() as file:
        _check_array(file, max_depth)
    return Documents(partial(_items, opened), "item")


def read_objects(opened: Opener, lines: Lines, max_depth: int) -> Documents:
    """Read JSON Lines, or a single object that is spread over several lines."""
    if next(filter(None, map(str.strip, lines()))).endswith("}"):
        return Documents(partial(_json_lines, lines, max_depth), "line")
    return Documents(partial(_single_object, opened, max_depth), "line")


def _check_array(file: IO[str], max_depth: int) -> None:
    """Check the syntax and the limits before any item is built."""
    import ijson

    done = depth = values = length = 0

    def read(size: int) -> bytes:
        nonlocal length
        if length > LONGEST_JSON:
            raise LimitExceeded(f"item {done + 1} is {_TOO_LARGE}")
        length += size
        data = file.read(size).encode()
        if b"0" * (MOST_DIGITS + 1) in data.translate(_DIGITS_TO_ZERO):
            raise too_many("digits in a row", MOST_DIGITS)
        return data

    try:
        for event, _ in ijson.basic_parse(SimpleNamespace(read=read)):
            if (step := _STEPS.get(event, 0)) >= 0 and event != "map_key":
                values += 1
            if (depth := depth + step) > max_depth:
                raise LimitExceeded(
                    f"item {done + 1} is nested more than {max_depth} levels deep (limits.json_depth)"
                )
            if values > MOST_JSON_VALUES:
                raise LimitExceeded(f"item {done + 1} is {_TOO_LARGE}")
            if depth == 1 and step <= 0:
                done, values, length = done + 1, 0, 0
    except (BadInput, LimitExceeded, UnicodeError):
        raise
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        problem = str(error).partition("\n")[0].rstrip(".")
        raise BadInput(f"it is not valid JSON after item {done}: {problem}") from None


def _items(opened: Opener) -> Iterator[tuple[int, Any]]:
    import ijson

    with opened() as file:
        text = SimpleNamespace(read=lambda size: file.read(size).encode())  # ijson reads only UTF-8.
        yield from enumerate(ijson.items(text, "item"), 1)


def _json_lines(lines: Lines, max_depth: int) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines(), 1):
        if text := line.rstrip():
            try:
                body = _parse(text, max_depth)
            except Lasting as error:
                raise BadInput(f"line {number} is {str(error).replace('at line 1, ', 'at ')}") from None
            yield number, body


def _single_object(opened: Opener, max_depth: int) -> Iterator[tuple[int, Any]]:
    with opened() as file:
        text = file.read(LONGEST_JSON + 1)
    try:
        body = _parse(text, max_depth)
    except Lasting as error:
        raise BadInput(f"it is {error}") from None
    yield 1, body


def _parse(text: str, max_depth: int) -> Any:
    # Every value but the first comes after one of these characters.
    if len(text) > MOST_JSON_VALUES and (
        len(text) > LONGEST_JSON or sum(map(text.count, ",[{")) > MOST_JSON_VALUES
    ):
        raise LimitExceeded(_TOO_LARGE)
    return load_json(text, max_depth, parse_float=Decimal)
