"""Changes values in a JSON text, and leaves every other character as it was."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str
    start: int
    value: int
    end: int


def edited(text: str, path: Sequence[str], values: Mapping[str, str | None]) -> str:
    """Set these members of the object under the path, or remove them with None. No member is added."""
    return _edited(text, text.index("{"), path, values)


def commented(text: str, comment: str) -> str:
    """Add a line to `_comment`, the key that Composer keeps for comments. A new one comes first."""
    opening = text.index("{")
    if (old := json.loads(text[opening:]).get("_comment")) is not None:
        return _edited(text, opening, [], {"_comment": [*(old if isinstance(old, list) else [old]), comment]})
    first = _skip(text, opening + 1)
    return f'{text[:first]}"_comment": {json.dumps(comment)},{text[opening + 1 :]}'


def _edited(text: str, opening: int, path: Sequence[str], values: Mapping[str, Any]) -> str:
    # Edit from the end, so that the offsets of earlier members stay valid. A key may appear twice.
    members = _members(text, opening)
    is_last = True  # No member is left after this one.
    for place, member in reversed(list(enumerate(members))):
        key = member.key.lower()
        if path:
            if key == path[0] and text[member.value] == "{":
                text = _edited(text, member.value, path[1:], values)
        elif key in values and values[key] is None:
            before = members[place - 1].end if place else opening + 1
            start, end = (before, member.end) if is_last else (member.start, _skip(text, member.end))
            text = text[:start] + text[end:]
            continue
        elif key in values:
            text = text[: member.value] + json.dumps(values[key]) + text[member.end :]
        is_last = False
    return text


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
