import pytest

from bundlehub.bundles.discovery.searxng import searxng_links
from bundlehub.errors import SettingsError, Unavailable
from bundlehub.settings import get_settings
from tests.support.http import serve
from tests.support.posts import FakeSearxng


@pytest.fixture
def searxng(configure):
    app = FakeSearxng()
    with serve(app) as url:
        configure(sources_searxng_url=url, sources_searxng_queries="many, few & far")
        yield app


def test_the_first_pages_of_every_query_are_read(searxng):
    many = [f"https://git.example/acme/b{number}" for number in range(45)]
    for url in many:
        searxng.add(url, query="many")
    searxng.add("https://blog.example/", "Try https://git.example/acme/a, it works", query="few & far")
    assert list(searxng_links(get_settings())) == [
        *many[:30],
        "https://blog.example/",
        "https://git.example/acme/a",
    ]
    assert len(searxng.requests) == 5


def test_an_instance_without_json_says_how_to_turn_it_on(searxng):
    searxng.json_enabled = False
    with pytest.raises(SettingsError, match="search.formats"):
        list(searxng_links(get_settings()))


def test_failing_engines_count_only_where_nothing_is_found(searxng):
    assert list(searxng_links(get_settings())) == []
    searxng.unresponsive_engines = [["engine", "timeout"]]
    with pytest.raises(Unavailable, match="engines"):
        list(searxng_links(get_settings()))
    searxng.add("https://blog.example/", query="many")
    assert list(searxng_links(get_settings())) == ["https://blog.example/"]


def test_the_limiter_is_named_instead_of_waited_for(searxng):
    searxng.limiter = True
    with pytest.raises(SettingsError, match="server.limiter"):
        list(searxng_links(get_settings()))
    assert len(searxng.requests) == 1
