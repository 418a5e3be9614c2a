"""Read JSON that others wrote, with a limit on its nesting."""

import json
import re
from functools import lru_cache
from itertools import accumulate
from typing import Any, NoReturn

from .errors import BadInput, LimitExceeded

_NO_BRACKET = re.compile(r"[^\[\]{}]+")
_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1}


def load_json(data: bytes | str, max_depth: int, **options: Any) -> Any:
    """Parse as `json.loads` does with these options, but refuse NaN and Infinity.

    An error's text completes the sentence "The file is ...".
    """
    try:
        text = (
            data.removeprefix("\ufeff") if isinstance(data, str) else data.decode(json.detect_encoding(data))
        )
        if text.count("[") + text.count("{") > max_depth and _depth(text) > max_depth:
            raise LimitExceeded(f"nested more than {max_depth} levels deep (limits.json_depth)")
        return _decoder(**options).decode(text)
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        raise BadInput(f"not valid JSON: {problem} at line {error.lineno}, column {error.colno}") from None
    except UnicodeDecodeError as error:
        raise BadInput(f"not valid JSON: byte {error.start} is not {error.encoding.upper()}") from None
    except (ValueError, ArithmeticError):
        raise BadInput("not valid JSON: a number is out of range") from None
    except RecursionError:
        raise LimitExceeded("nested more deeply than Python can read") from None


def _depth(text: str) -> int:
    outside_strings = "".join(text.replace("\\\\", "").replace('\\"', "").split('"')[::2])
    return max(accumulate(map(_STEPS.__getitem__, _NO_BRACKET.sub("", outside_strings))), default=0)


@lru_cache(maxsize=8)
def _decoder(**options: Any) -> json.JSONDecoder:
    """Building a decoder takes longer than parsing a small body."""
    return json.JSONDecoder(**{"parse_constant": _refuse, **options})


def _refuse(constant: str) -> NoReturn:
    raise BadInput(f"not valid JSON: {constant} is no number")
