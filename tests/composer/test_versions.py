from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundlehub.composer.versions import in_order, latest, parse_version

TABLE = Path(__file__).parents[1] / "data" / "composer-versions.tsv"
ROWS = [line.split("\t") for line in TABLE.read_text().splitlines()[1:]]
PIECES = [
    "v",
    "0",
    "1",
    "20",
    ".",
    "-",
    "_",
    "+",
    "beta",
    "RC",
    "p",
    "dev",
    "x",
    " ",
    "@",
    "٣",
    "\n",
    "ſtable",
]


def test_tags_normalise_as_in_composer():
    found = [[tag, version.normalised if (version := parse_version(tag)) else "invalid"] for tag, _ in ROWS]
    assert found == ROWS


def test_versions_rise_as_in_composer():
    versions = [parse_version(tag) for tag, normalised in ROWS if normalised != "invalid"]
    for lower, higher in zip(versions, versions[1:], strict=False):
        assert lower == higher if lower.normalised == higher.normalised else lower < higher


@pytest.mark.parametrize(
    ("tag", "text", "stable"),
    [
        ("v3.7.0", "3.7.0", True),
        ("release-1.2", "1.2", True),
        ("1.0.0-p1", "1.0.0-p1", True),
        ("V2.0.0-RC1", "2.0.0-RC1", False),
    ],
)
def test_a_version_keeps_its_spelling(tag, text, stable):
    assert (parse_version(tag).text, parse_version(tag).stable) == (text, stable)


@pytest.mark.parametrize("tag", ["master", "dev-main", "1.0.x-dev", "1.0.0-dev", "", "1." + "1" * 5000])
def test_branches_and_endless_numbers_are_no_versions(tag):
    assert parse_version(tag) is None


def test_latest_prefers_stable_then_any_version():
    assert latest(["v1.9.0", "v1.10.0", "v2.0.0-RC1", "legacy"]) == "v1.10.0"
    assert latest(["v2.0.0-beta9", "v2.0.0-beta10", "legacy"]) == "v2.0.0-beta10"
    assert latest(["legacy"]) is None


@given(st.permutations(["v1.0", "1.0.0", "0.9", "0.9-b1", "latest", "legacy"]))
def test_order_does_not_depend_on_arrival(tags):
    assert in_order(tags) == ["v1.0", "1.0.0", "0.9", "0.9-b1", "latest", "legacy"]
    assert latest(tags) == "v1.0"


@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_tag_is_no_version_or_equals_its_normal_form(tag):
    if version := parse_version(tag):
        assert version.normalised[0].isdigit()
        assert parse_version(version.text) == version
