"""Changes values in a JSON text, and leaves every other character as it was."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str
    start: int
    value: int
    end: int


def edited(text: str, path: Sequence[str], value: str | None) -> str:
    """Set the value under these keys, or remove it with None. A path that the text lacks changes nothing."""
    return _edited(text, text.index("{"), path, value)


def _edited(text: str, opening: int, path: Sequence[str], value: str | None) -> str:
    # From the back, so that an edit moves nothing that is still to come; a key may stand twice.
    for place in reversed(range(len(members := _members(text, opening)))):
        member = members[place]
        if member.key.lower() != path[0]:
            continue
        if len(path) > 1:
            text = _edited(text, member.value, path[1:], value) if text[member.value] == "{" else text
        elif value is not None:
            text = text[: member.value] + json.dumps(value) + text[member.end :]
        else:
            text = _without(text, opening, place)
    return text


def _without(text: str, opening: int, place: int) -> str:
    members = _members(text, opening)
    member = members[place]
    if place + 1 < len(members):
        return text[: member.start] + text[members[place + 1].start :]
    return text[: members[place - 1].end if place else opening + 1] + text[member.end :]


def _members(text: str, opening: int) -> list[_Member]:
    members, position = [], _skip(text, opening + 1)
    while text[position] != "}":
        key, after_key = _DECODER.raw_decode(text, position)
        value = _skip(text, after_key)
        end = _DECODER.raw_decode(text, value)[1]
        members.append(_Member(key, position, value, end))
        position = _skip(text, end)
    return members


def _skip(text: str, position: int) -> int:
    match = _BETWEEN.match(text, position)
    return match.end() if match else position
