from datetime import UTC, datetime

import pytest

from bundlehub.bundles.discovery.x import x_links
from bundlehub.errors import BadToken, QuotaSpent, SettingsError
from bundlehub.settings import get_settings
from tests.support.http import serve
from tests.support.posts import FakeX


@pytest.fixture
def x(configure):
    app = FakeX()
    with serve(app) as url:
        configure(sources_x_url=url, sources_x_token=app.token)
        yield app


def post(x, count):
    links = [f"https://git.example/acme/b{len(x.posts) + number:04}" for number in range(count)]
    for number, link in enumerate(links):
        x.post(link, long=number % 7 == 3)
    return links


def test_each_night_reads_only_the_new_posts(x):
    cursor = {}
    for count in (0, 250, 0, 120, 1):
        links = post(x, count)
        assert sorted(x_links(cursor, get_settings())) == links


def test_a_run_is_bounded_and_later_runs_read_the_rest(x):
    cursor, old = {}, post(x, 520)
    assert sorted(x_links(cursor, get_settings())) == old[20:]
    new = post(x, 3)
    assert sorted([*x_links(cursor, get_settings()), *x_links(cursor, get_settings())]) == old[:20] + new


def test_a_rate_limit_loses_and_repeats_nothing(x):
    cursor, links, found = {}, post(x, 250), []
    x.rate_limit(900, after=1)
    with pytest.raises(QuotaSpent) as caught:
        found.extend(x_links(cursor, get_settings()))
    assert (caught.value.until - datetime.now(UTC)).total_seconds() > 800
    assert sorted([*found, *x_links(cursor, get_settings())]) == links


def test_a_cursor_older_than_a_week_does_not_stop_the_source(x):
    cursor = {}
    assert post(x, 1) == list(x_links(cursor, get_settings()))
    x.expire()
    assert post(x, 1) == list(x_links(cursor, get_settings()))


def test_without_a_token_nothing_is_asked(x, configure):
    configure(sources_x_token="")
    assert (list(x_links({}, get_settings())), x.requests) == ([], [])


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [
        (400, SettingsError, "x_query"),
        (401, BadToken, "refused"),
        (402, BadToken, "paid"),
        (403, BadToken, "paid"),
    ],
)
def test_a_refusal_says_what_to_change(x, status, error, message):
    x.down = status
    with pytest.raises(error, match=message):
        list(x_links({}, get_settings()))
