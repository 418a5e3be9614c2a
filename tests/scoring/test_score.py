from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundlehub.errors import SettingsError
from bundlehub.scoring.facts import Facts
from bundlehub.scoring.total import Scorer

TODAY = date(2026, 12, 30)
DEFAULT_WEIGHTS = Scorer({}).weights
CURRENT = ["6.4", "7.4", "8.1", "8.2"]


def ago(days):
    return datetime(2026, 12, 30, tzinfo=UTC) - timedelta(days=days)


BEST = Facts(
    today=TODAY,
    stars=3000,
    forks=500,
    downloads=500_000,
    last_commit_at=ago(1),
    activity={ago(day).date().isoformat(): 2 for day in range(1, 60)},
    authors=9,
    latest_stable="v3.7.0",
    last_release="v3.7.0",
    last_release_at=ago(30),
    stable_releases=30,
    symfony=CURRENT,
    branch_symfony=CURRENT,
    readme_bytes=4000,
    docs=True,
    tests=True,
    ci=True,
    license_file=True,
)
SMALL = replace(BEST, stars=50, forks=3, downloads=None, activity={"2026-12-29": 1}, authors=1, docs=False)


def test_dependents_are_a_quarter_of_the_downloads_rule():
    assert [total(replace(BEST, downloads=0, dependents=count)) for count in (0, 200)] == [90, 92]


def test_only_an_open_advisory_costs_points():
    advisory = {"id": "PKSA-1", "cve": None}
    assert [total(replace(BEST, advisories=[advisory | {"open": is_open}])) for is_open in (False, True)] == [
        100,
        75,
    ]


def idle(facts, days, **changes):
    return replace(facts, last_commit_at=ago(days), last_release_at=ago(days), activity={}, **changes)


def total(facts, **weights):
    return Scorer(weights).score(facts).total


def rule(facts, name):
    return next(detail for detail in Scorer({}).score(facts).details if detail["rule"] == name)


def test_the_best_bundle_earns_every_weight():
    assert {detail["rule"]: detail["points"] for detail in Scorer({}).score(BEST).details} == DEFAULT_WEIGHTS
    assert rule(BEST, "releases")["reason"] == "v3.7.0 came out on 2026-11-30"


def test_a_maintained_bundle_outranks_a_famous_abandoned_or_dead_one():
    bare = replace(SMALL, tests=False, ci=False, readme_bytes=20, symfony=[], branch_symfony=[])
    assert total(bare) > total(replace(BEST, status="abandoned"))
    assert total(bare) > total(idle(BEST, 4 * 365, symfony=["4.4"], branch_symfony=["4.4"]))
    assert "abandoned" in rule(replace(BEST, status="abandoned"), "commits")["reason"]


def test_a_finished_bundle_that_still_fits_keeps_a_fair_score():
    finished = idle(SMALL, 900, symfony=["6.4", "7.4"], branch_symfony=["6.4", "7.4"])
    assert 55 <= total(finished) < total(SMALL)
    assert (
        rule(finished, "commits")["reason"]
        == "the last commit was on 2024-07-13, but it supports Symfony 7.4"
    )


def test_newer_and_released_symfony_support_earns_more():
    steps = [([], []), (["6.4"], []), (["6.4"], CURRENT), (["7.4"], []), (["8.2"], []), (CURRENT, [])]
    points = [rule(replace(BEST, symfony=a, branch_symfony=b), "symfony")["points"] for a, b in steps]
    assert points == sorted(set(points))


def test_each_tenfold_of_stars_earns_about_the_same():
    points = [rule(replace(BEST, stars=stars), "stars")["points"] for stars in (30, 300, 3000, 30_000)]
    assert points == [6, 10, 14, 14]


def test_unknown_is_not_zero():
    assert total(replace(BEST, stars=None, forks=None)) == total(replace(BEST, downloads=None)) == 100
    assert total(replace(BEST, downloads=0)) == 90


def test_dates_in_the_future_and_stale_activity_earn_nothing():
    facts = replace(idle(BEST, -4000), activity={"2037-01-01": 9, "2020-01-01": 9})
    assert [rule(facts, name)["points"] for name in ("activity", "releases")] == [0, 0]
    assert rule(replace(facts, symfony=[]), "commits")["points"] == 0


def test_one_wrong_clock_does_not_hide_real_commits():
    assert total(replace(BEST, last_commit_at=ago(-4000))) == 100


def test_weights_are_scaled_to_100():
    assert total(replace(BEST, tests=False), tests=96) == 50
    assert total(replace(BEST, tests=False), tests=0) == 100


@pytest.mark.parametrize(
    "weights", [{"starz": 1}, {"stars": -1}, {"stars": float("inf")}, dict.fromkeys(DEFAULT_WEIGHTS, 0)]
)
def test_wrong_weights_are_refused(weights):
    with pytest.raises(SettingsError, match="weights"):
        Scorer(weights)


@given(
    st.builds(
        replace,
        st.sampled_from([BEST, SMALL, idle(BEST, 1000, symfony=[])]),
        stars=st.none() | st.integers(0, 10**6),
        status=st.sampled_from(["active", "abandoned"]),
        last_commit_at=st.none() | st.datetimes(timezones=st.just(UTC)),
        readme_bytes=st.integers(0, 2000),
    ),
    st.dictionaries(st.sampled_from(list(DEFAULT_WEIGHTS)), st.floats(0.01, 1000)),
)
def test_whole_points_add_up_to_a_total_in_range(facts, weights):
    result = Scorer(weights).score(facts)
    assert sum(detail["points"] for detail in result.details) == result.total <= 100
    assert all(
        type(d["points"]) is int and 0 <= d["points"] <= d["most"] and d["reason"] for d in result.details
    )
