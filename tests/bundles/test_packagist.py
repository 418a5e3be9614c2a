import tracemalloc
from datetime import UTC, datetime

import pytest
from werkzeug.wrappers import Response

from bundlehub.bundles.packagist.packages import monthly_downloads, packages
from bundlehub.composer.bundles import BUNDLE_TYPES
from bundlehub.errors import QuotaSpent, Unavailable
from bundlehub.models.bundles.fetched import PackagistEntry
from bundlehub.settings import get_settings
from tests.support.http import json_response, serve
from tests.support.packagist import FakePackagist


@pytest.fixture
def packagist(configure):
    app = FakePackagist()
    with serve(app) as url:
        configure(packagist_url=f"{url}/mirror/")
        yield app


def test_bundles_come_with_their_abandonment_in_one_request_a_type(packagist):
    packagist.add("acme/kept", "a")
    packagist.add("acme/left", "b", abandoned=True)
    packagist.add("acme/moved", "c", abandoned="acme/kept")
    packagist.add("acme/library", "d", type="library")
    packagist.add("acme/nowhere", None)
    assert list(packages(get_settings())) == [
        PackagistEntry("acme/kept", "a"),
        PackagistEntry("acme/left", "b", True),
        PackagistEntry("acme/moved", "c", True, "acme/kept"),
    ]
    assert [request.path for request in packagist.requests] == ["/mirror/packages/list.json"] * 8


def test_a_long_list_is_never_in_memory_whole(packagist):
    listed = {f"acme/b{number}": {"repository": "r" * 1000} for number in range(20_000)}
    packagist.script(json_response({"packages": listed}))
    tracemalloc.start()
    try:
        assert sum(1 for _ in packages(get_settings())) == len(listed)
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


def test_an_empty_list_has_no_packages(packagist):
    assert list(packages(get_settings())) == []


@pytest.mark.parametrize(
    "reply",
    [
        Response("<html>"),
        json_response({}),
        json_response({"packages": ["a/b"]}),
        Response(""),
        Response('{"packages": {"a/b": {"x": 1e99999999999999999999}}}'),
        json_response({"packages": {"a/b": {"repository": "a" * 2**21}}}),
        Response('{"packages": {"a/b": {"repository": "a"}, "a/c"'),
        Response(b'{"packages": {"a/\xff": {}}}'),
        json_response({"packages": {"a/b": {"repository": 7}}}),
        Response('{"packages": {"a/b": {"x": ' + "[" * 100 + "]" * 100 + "}}}"),
    ],
)
def test_an_odd_answer_is_no_empty_list(packagist, reply):
    packagist.script(reply)
    with pytest.raises(Unavailable):
        next(packages(get_settings()))


def test_downloads_are_the_months_or_none(packagist):
    packagist.add("acme/a", "a", downloads=1234)
    assert (monthly_downloads("acme/a", get_settings()), monthly_downloads("acme/b", get_settings())) == (
        1234,
        None,
    )


def test_the_contact_is_in_the_user_agent(packagist, configure):
    monthly_downloads("acme/a", get_settings())
    configure(contact="ops@example.org")
    monthly_downloads("acme/a", get_settings())
    agents = [request.headers["User-Agent"] for request in packagist.requests]
    assert agents == ["bundlehub", "bundlehub (mailto=ops@example.org)"]


def test_a_rate_limit_puts_the_work_off(packagist):
    packagist.rate_limit(600)
    with pytest.raises(QuotaSpent) as caught:
        monthly_downloads("acme/a", get_settings())
    assert (caught.value.until - datetime.now(UTC)).total_seconds() > 500


def test_every_type_of_bundle_is_listed(packagist):
    for kind in (*BUNDLE_TYPES, "library"):
        packagist.add(f"acme/{kind}", "https://git.example/acme/a", type=kind)
    assert {each.name for each in packages(get_settings())} == {f"acme/{kind}" for kind in BUNDLE_TYPES}
