from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bundlehub.composer.constraints import MAX_LENGTH, parse_constraint
from bundlehub.composer.symfony import Requirements

TABLE = Path(__file__).parents[1] / "data" / "composer-constraints.tsv"
ROWS = [line.split("\t") for line in TABLE.read_text().splitlines()[1:]]
PIECES = [*"^~<>=!|, .-*xv@#0179\t\n\0٣", " - ", " as ", "dev", "beta", "6.4", "99999999999"]


def answer(constraint):
    if parse_constraint(constraint) is None:
        return "invalid"
    requirements = Requirements.from_links({"symfony/config": constraint}, {})
    return " ".join(requirements.minors(date(2026, 12, 1))) or "none"


def test_constraints_allow_what_composer_allows():
    assert [[constraint, answer(constraint)] for constraint, _ in ROWS] == ROWS


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("^0.3", ">=0.3 <0.4"),
        ("^0.0.3", "0.0.3"),
        ("~6.4.3", ">6.4.2, <6.5"),
        ("5.4 - 6.0.2", ">=5.4 <=6.0.2"),
        (">6.4.0-RC1", ">=6.4"),
        (">=6.4.0-p1", ">=6.4.1"),
        ("!=7.0.1", "<7.0.1 || >7.0.1"),
    ],
)
def test_two_spellings_allow_the_same_releases(one, other):
    one, other = parse_constraint(one), parse_constraint(other)
    assert one.stable_ranges() and not (one & ~other | other & ~one).stable_ranges()


def test_a_constraint_past_the_length_limit_is_refused():
    assert parse_constraint("^7.0".ljust(MAX_LENGTH))
    assert parse_constraint("^7.0".ljust(MAX_LENGTH + 1)) is None


@settings(max_examples=500)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_refused_or_parts_the_versions_in_two(text):
    if constraint := parse_constraint(text):
        for version in ("0.0.0.0", "2.0.0.0-beta1", "6.4.0.0", "7.0.1.0", "dev-main"):
            assert constraint.admits(version) != (~constraint).admits(version)
