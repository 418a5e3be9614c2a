import json
from datetime import UTC, datetime, timedelta

import pytest

from bundlehub.errors import QuotaSpent, SettingsError, Unavailable

QUERY = "topic:symfony-bundle"
NOON = datetime(2020, 5, 5, 12, tzinfo=UTC)


def add_many(fake, count, apart=timedelta(days=1)):
    fake.set_quota("search", 1000)
    return sorted(fake.add(f"acme/b{number}", created=NOON - number * apart).name for number in range(count))


@pytest.mark.parametrize("apart", [timedelta(days=1), timedelta(seconds=1)])
def test_every_result_past_the_cap_comes_once(github, fake, apart):
    expected, cursor = add_many(fake, 2300, apart), {}
    assert sorted(github.search(QUERY, cursor)) == expected
    assert cursor == {}


def test_a_second_that_cannot_be_split_gives_what_it_can(github, fake):
    add_many(fake, 1001, timedelta(0))
    assert len(set(github.search(QUERY, {}))) == 1000


def test_unused_forks_and_private_repositories_are_left_out(github, fake):
    fake.add("acme/source")
    fake.add("acme/secret", private=True)
    fake.add("other/used", fork=True, stars=5)
    fake.add("other/unused", fork=True, stars=4)
    for query in (QUERY, f"{QUERY} fork:true", f"{QUERY} stars:<100"):
        assert list(github.search(query, {})) == ["acme/source", "other/used"]


def test_a_stored_cursor_goes_on_where_the_quota_ended(github, fake, ledger):
    expected, found, stored, stops = add_many(fake, 1500), [], "{}", 0
    while stops == 0 or stored != "{}":
        fake.set_quota("search", 4)
        ledger.blocked.clear()
        cursor = json.loads(stored)
        try:
            found.extend(github.search(QUERY, cursor))
        except QuotaSpent:
            stops += 1
        stored = json.dumps(cursor)
    assert sorted(found) == expected
    assert stops >= 4


def test_a_page_that_was_not_read_to_its_end_comes_again(github, fake):
    expected, cursor = add_many(fake, 150), {}
    results = github.search(QUERY, cursor)
    first = [next(results) for _ in range(120)]
    assert sorted(first[:100] + list(github.search(QUERY, cursor))) == expected


def test_incomplete_results_are_asked_for_again(github, fake):
    expected = add_many(fake, 10)
    fake.incomplete = 2
    assert sorted(github.search(QUERY, {})) == expected


def test_results_that_stay_incomplete_fail_and_are_narrowed_next_time(github, fake):
    expected, cursor = add_many(fake, 10), {}
    fake.incomplete = 3
    with pytest.raises(Unavailable, match="incomplete"):
        list(github.search(QUERY, cursor))
    assert sorted(github.search(QUERY, cursor)) == expected
    assert "created:" in fake.requests[3].args["q"]


@pytest.mark.parametrize("query", ["stars:many", "bundle created:>2020-01-01"])
def test_a_query_that_cannot_work_names_the_setting(github, query):
    with pytest.raises(SettingsError, match="sources.github_queries"):
        list(github.search(query, {}))
