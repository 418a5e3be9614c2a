import pytest
from werkzeug.wrappers import Response

from bundlehub.bundles.discovery.feeds import feed_links
from bundlehub.errors import SettingsError
from bundlehub.settings import get_settings
from tests.support.http import serve
from tests.support.posts import FakeFeed


@pytest.fixture
def feed():
    app = FakeFeed()
    with serve(app) as app.url:
        yield app


@pytest.mark.parametrize("kind", ["rss", "atom"])
def test_links_titles_and_text_are_read(feed, kind):
    assert list(feed_links(f"{feed.url}/{kind}", get_settings())) == []
    html = '<a href="https://git.example/acme/b">B</a> & https://git.example/acme/c.'
    feed.add("https://blog.example/1", html, title="Out now: https://git.example/acme/a!")
    feed.add("acme/relative")
    assert list(feed_links(f"{feed.url}/{kind}", get_settings())) == [
        "https://blog.example/1",
        *(f"https://git.example/acme/{name}" for name in "abc"),
    ]


def test_a_feed_that_is_not_well_formed_is_still_read(feed):
    feed.script(
        Response(b"<rss><channel><item><title>R & D \xe9</title><link>https://blog.example/1</link></item>")
    )
    assert list(feed_links(feed.url, get_settings())) == ["https://blog.example/1"]


@pytest.mark.parametrize("body", ["<html><p>A blog</p></html>", ""])
def test_a_page_that_is_no_feed_names_the_setting(feed, body):
    feed.script(Response(body))
    with pytest.raises(SettingsError, match="sources.feeds"):
        list(feed_links(feed.url, get_settings()))


def test_a_reply_is_never_taken_for_the_name_of_a_file(feed, tmp_path):
    (tmp_path / "local.xml").write_text("<rss><item><link>https://local.example/</link></item></rss>")
    feed.script(Response(str(tmp_path / "local.xml")))
    with pytest.raises(SettingsError):
        list(feed_links(feed.url, get_settings()))
