import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundlehub.errors import BadInput, LimitExceeded
from bundlehub.jsontext import load_json

TEXT = st.text('[]{}"\\a', max_size=6)
VALUES = st.recursive(TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8)


def depth(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@given(VALUES)
def test_the_limit_is_exact_whatever_the_strings_hold(value):
    text = json.dumps([value])
    assert load_json(text, depth(value) + 1) == [value]
    with pytest.raises(LimitExceeded):
        load_json(text, depth(value))


def test_options_reach_the_parser():
    assert load_json(b"[0.10]", 8, parse_float=Decimal) == [Decimal("0.10")]


@pytest.mark.parametrize("data", ['\ufeff"é"', '"é"'.encode("utf-8-sig"), '"é"'.encode("utf-16")])
def test_a_bom_changes_nothing(data):
    assert load_json(data, 8) == "é"


@pytest.mark.parametrize("data", [b"", b"{", b'"\xe9"', b"NaN", b"9" * 5000, b"1e" + b"9" * 30])
def test_what_is_no_json_is_bad_input(data):
    with pytest.raises(BadInput, match="not valid JSON"):
        load_json(data, 8, parse_float=Decimal)


def test_a_limit_above_what_python_can_read_is_still_a_limit():
    with pytest.raises(LimitExceeded):
        load_json("[" * 500_000, 1_000_000)
