from datetime import UTC, datetime

import pytest

from bundlehub.bundles.discovery.mastodon import mastodon_links
from bundlehub.errors import BadToken, QuotaSpent
from bundlehub.settings import get_settings
from tests.support.http import serve
from tests.support.posts import FakeMastodon


@pytest.fixture
def mastodon(configure):
    app = FakeMastodon()
    with serve(app) as url:
        configure(sources_mastodon_url=url)
        yield app


def post(mastodon, count):
    links = [
        f"https://git.example/acme/long-bundle-{len(mastodon.posts) + number:04}" for number in range(count)
    ]
    for link in links:
        mastodon.post(link)
    return links


def test_each_night_reads_only_the_new_posts(mastodon):
    cursor = {}
    for count in (0, 90, 0, 100, 1):
        links = post(mastodon, count)
        assert sorted(mastodon_links(cursor, get_settings())) == links


def test_a_run_is_bounded_and_the_next_reads_on(mastodon):
    cursor = {}
    old = post(mastodon, 1010)
    assert sorted(mastodon_links(cursor, get_settings())) == old[10:]
    new = post(mastodon, 1010)
    assert sorted(mastodon_links(cursor, get_settings())) == new[:1000]
    assert sorted(mastodon_links(cursor, get_settings())) == new[1000:]


def test_a_rate_limit_loses_and_repeats_nothing(mastodon):
    cursor = {}
    for _night in range(2):
        links, found = post(mastodon, 100), []
        mastodon.rate_limit(300, after=1)
        with pytest.raises(QuotaSpent) as caught:
            found.extend(mastodon_links(cursor, get_settings()))
        assert (caught.value.until - datetime.now(UTC)).total_seconds() > 200
        assert sorted([*found, *mastodon_links(cursor, get_settings())]) == links


def test_another_hashtag_starts_afresh(mastodon, configure):
    cursor = {}
    mastodon.post(text="See https://git.example/acme/a.", tag="php")
    assert post(mastodon, 1) == list(mastodon_links(cursor, get_settings()))
    configure(sources_mastodon_tag="#php")
    assert list(mastodon_links(cursor, get_settings())) == ["https://git.example/acme/a"]


def test_an_instance_that_wants_a_token_says_so(mastodon, configure):
    mastodon.token, links = "right", post(mastodon, 1)
    for token, message in (("", "wants a token"), ("wrong", "refused our token")):
        configure(sources_mastodon_token=token)
        with pytest.raises(BadToken, match=message):
            list(mastodon_links({}, get_settings()))
    configure(sources_mastodon_token="right")
    assert list(mastodon_links({}, get_settings())) == links
