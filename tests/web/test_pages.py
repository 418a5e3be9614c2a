import re
from datetime import timedelta
from xml.etree import ElementTree

import feedparser
import pytest
from flask import Flask
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.test import Client

from bundlehub.clock import now
from bundlehub.models.bundles.bundle import Alias
from bundlehub.models.bundles.scores import ScorePoint
from bundlehub.models.rows import insert_rows
from bundlehub.web import create_app
from tests.web.samples import change, names, store


def test_each_list_has_its_own_order(client):
    change(store("acme/FamousBundle", stars=3000, idle=20), trend=2)
    change(store("acme/RisingBundle", stars=100, idle=2), trend=40)
    store("acme/FutureBundle", stars=1, idle=-900)
    famous, rising, future = "acme/FamousBundle", "acme/RisingBundle", "acme/FutureBundle"
    assert names(client.get("/")) == [famous, rising, future]
    assert names(client.get("/trending")) == [rising, famous]
    assert names(client.get("/newest")) == [future, rising, famous]
    assert names(client.get("/updated")) == [rising, famous, future]


def test_search_and_lists_filter_by_symfony(client):
    store("acme/MenuBundle")
    store("old/MenuBundle", tags={"v1.0.0": "^4.4"})
    store("acme/PdfBundle")
    assert sorted(names(client.get("/search?q=menu"))) == ["acme/MenuBundle", "old/MenuBundle"]
    assert names(client.get("/search?q=menu&symfony=7.4")) == ["acme/MenuBundle"]
    assert names(client.get("/newest?symfony=4.4")) == ["old/MenuBundle"]


def test_an_owner_has_a_page_on_each_host(client):
    store("Acme/MenuBundle")
    store("gitlab.com/acme/PdfBundle")
    assert names(client.get("/owners/acme")) == ["Acme/MenuBundle"]
    assert 'href="/owners/gitlab.com/acme"' in client.get("/bundles/gitlab.com/acme/PdfBundle").text
    assert names(client.get("/owners/gitlab.com/acme")) == ["gitlab.com/acme/PdfBundle"]


def test_other_names_lead_to_the_bundle(client):
    bundle = store("acme/MenuBundle")
    insert_rows(Alias, [{"key": "github:old/name", "name": "old/Name", "bundle": bundle.id}])
    for name in ("ACME/menubundle", "old/Name", "acme/menu-bundle"):
        assert client.get(f"/bundles/{name}").location == "/bundles/acme/MenuBundle"


def test_the_page_has_reasons_history_and_commits(client):
    bundle = store("acme/MenuBundle", stars=1400, composer={"homepage": "https://menu.example/"})
    days = [(now() - timedelta(days=ago)).date().isoformat() for ago in (400, 20, 10)]
    insert_rows(ScorePoint, [{"bundle": bundle.id, "day": day, "score": 30} for day in days])
    page = client.get("/bundles/acme/MenuBundle").text
    assert all(detail["reason"] in page for detail in bundle.score_details)
    first, second, today = (
        tuple(map(float, point.split(","))) for point in re.search('points="(.*?)"', page)[1].split()
    )
    assert second == ((first[0] + today[0]) / 2, first[1]) and today[1] < first[1]
    assert "Tidy up" in page and f"https://github.com/acme/MenuBundle/commit/{'a' * 40}" in page
    assert 'href="https://menu.example/"' in page


def test_the_grid_tells_declared_from_allowed_and_folds_400_tags(client):
    tags = {f"v2.{n}.0": "7.4.*" for n in range(399)} | {"v1.0.0": "*", "v1.0.0-beta1": "*", "nightly": "*"}
    store("acme/MenuBundle", tags=tags)
    grid = re.search(r"<tbody>.*?</tbody>", client.get("/bundles/acme/MenuBundle").text, re.S)[0]
    new, old = grid.split("<tr>")[1:]
    assert "v2.0.0 – v2.398.0" in new and "399 releases" in new
    assert (new.count('"declared"'), new.count("only allowed")) == (1, 0)
    assert '<td class="words">7.4</td>' in new
    assert '"declared"' not in old and old.count("only allowed") == old.count('role="img"')


def test_the_api_pages_through_every_bundle_once(client):
    stored = [store(f"acme/N{n}Bundle").name for n in range(5)]
    url, seen = "/api/bundles?per_page=2&sort=newest", []
    while url:
        page = client.get(url).json
        assert page["total"] == 5
        url, seen = page["next"], seen + page["bundles"]
    assert [each["name"] for each in seen] == stored[::-1]
    assert client.get(seen[0]["api_url"]).json["readme"] == "# Hello\n"
    assert client.get("/api/bundles?page=9").json["bundles"] == []


def test_a_bad_query_is_refused_with_its_cause(client):
    for query in ("page=0", "page=x", f"page={'9' * 30}", "per_page=101", "sort=worst", "symfony=banana"):
        response = client.get(f"/api/bundles?{query}")
        assert response.status_code == 400 and query.partition("=")[0] in response.json["error"].lower()


@pytest.mark.parametrize("text", ["%00", "%22'%25_*(", "%ff%ed%a0%80", "x" * 3000])
def test_any_text_is_a_query_or_a_name(client, text):
    store("acme/MenuBundle")
    assert client.get(f"/search?q={text}&_scheme=x").status_code == 200
    for path in ("bundles", "owners", "api/bundles"):
        assert client.get(f"/{path}/{text}").status_code == 404


def test_the_feed_and_the_badge_are_well_formed(client):
    bundle = store("acme/MenuBundle", composer={"description": "Menus <b>&</b>\x08 more\uffff"})
    feed = feedparser.parse(client.get("/feed.atom").data)
    assert not feed.bozo
    assert [(entry.link, entry.summary) for entry in feed.entries] == [
        ("http://localhost/bundles/acme/MenuBundle", "Menus <b>&</b> more")
    ]
    badge = client.get("/badges/acme/MenuBundle.svg")
    assert badge.mimetype == "image/svg+xml"
    assert f"{bundle.score}/100" in ElementTree.fromstring(badge.data).itertext()


def test_every_link_stays_under_the_prefix_of_a_host_application(database):
    store("acme/MenuBundle")
    host = Client(DispatcherMiddleware(Flask("host"), {"/hub": create_app()}))
    waiting, seen = {"/hub/"}, set()
    while waiting:
        seen.add(url := waiting.pop())
        with host.get(url) as response:
            assert response.status_code == 200, url
            waiting |= set(re.findall(r'(?:href|src|action)="(/[^"]*)"', response.text)) - seen
    assert {"/hub/owners/acme", "/hub/static/bundle.css", "/hub/badges/acme/MenuBundle.svg"} <= seen


def test_a_topic_that_is_no_valid_text_breaks_no_page(client):
    store("acme/MenuBundle", github={"topics": ["half\ud800pair", ""]})
    page = client.get("/bundles/acme/MenuBundle").text
    assert 'href="/search?q=half+pair"' in page and 'href="/search?q="' not in page
