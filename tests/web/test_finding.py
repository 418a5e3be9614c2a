import re

import pytest

from tests.support.servers import embedded_only
from tests.web.samples import OPERATOR, PAGINATOR, names, store, text_of


@embedded_only
def test_a_list_keeps_its_order_and_tabs_under_words_and_a_version(client):
    store("acme/FamousMenuBundle", stars=3000, idle=20)
    store("acme/FreshMenuBundle", idle=2)
    store("acme/OldMenuBundle", tags={"v1.0.0": "^4.4"})
    assert 'action="/updated"' in client.get("/updated").text
    page = client.get("/updated?q=menu&symfony=7.4")
    assert names(page) == ["acme/FreshMenuBundle", "acme/FamousMenuBundle"]
    assert 'href="/search?q=menu&amp;symfony=7.4"' in page.text


@embedded_only
def test_a_typed_version_becomes_the_filter(client):
    assert client.get("/newest?q=pdf+symfony+8.1&symfony=6.4").location == "/newest?q=pdf&symfony=8.1"
    assert client.get("/search?q=7.4").location == "/search?symfony=7.4"
    store("acme/PdfBundle")
    assert [client.get(f"/api/bundles?q=pdf+{each}").json["total"] for each in ("7.4", "8.1")] == [1, 0]


def test_the_newest_release_that_fits_is_named_and_carried_to_the_command(client):
    store("acme/PaginatorBundle", tags=PAGINATOR)
    found = client.get("/search?q=paginator&symfony=5.4").text
    assert "v5.9.0 for Symfony 5.4" in found and "v6.9.1" not in found
    assert 'href="/bundles/acme/PaginatorBundle?symfony=5.4"' in found
    page = client.get("/bundles/acme/paginator-bundle?symfony=5.4", follow_redirects=True)
    assert "composer require 'acme/paginator-bundle:^5.9.0'" in text_of(page)


def test_the_page_and_the_api_have_one_ranked_list(client):
    store("acme/ImageBundle", readme="Resize an image after its upload.")
    store("acme/UploadBundle")
    store("acme/OldUploadBundle", tags={"v1.0.0": "^4.4"})
    store("acme/QueueBundle", readme="Upload.")
    page, api = (client.get(f"{path}?q=image+upload&symfony=7.4") for path in ("/search", "/api/bundles"))
    assert names(page) == [each["name"] for each in api.json["bundles"]]
    assert names(page) == ["acme/ImageBundle", "acme/UploadBundle"] and api.json["total"] == 2


def test_a_spelling_is_suggested_from_what_the_visitor_may_see(client):
    store("acme/SnappyBundle")
    store("acme/VaultBundle", public=False)
    page = client.get("/search?q=snapy")
    assert "Did you mean snappy?" in text_of(page) and 'href="/search?q=snappy"' in page.text
    assert "Did you mean" not in client.get("/search?q=valut").text
    assert "Did you mean vault?" in text_of(client.get("/search?q=valut", auth=OPERATOR))


@embedded_only
def test_an_abandoned_bundle_has_the_alternatives_that_the_visitor_may_see(client):
    store("old/MenuBundle", archived=True)
    store("new/MenuBundle")
    store("secret/MenuBundle", public=False)
    page = client.get("/bundles/old/MenuBundle?symfony=7.4")
    assert "Suggested alternatives for Symfony 7.4: new/MenuBundle. Check" in text_of(page)
    assert "Suggested" not in client.get("/bundles/old/MenuBundle?symfony=5.4").text
    assert client.get("/api/bundles/old/MenuBundle").json["alternatives"] == ["new/MenuBundle"]
    assert "secret/MenuBundle" in client.get("/bundles/old/MenuBundle", auth=OPERATOR).text


@embedded_only
def test_an_empty_result_advises_only_what_was_set(client):
    store("acme/MenuBundle")
    assert "Symfony version." not in text_of(client.get("/search?q=nothing"))
    assert '<a href="/search?q=menu">Look in every' in client.get("/search?q=menu&symfony=4.4").text


@embedded_only
def test_a_page_past_the_end_is_the_last_one(client):
    for number in range(31):
        store(f"acme/N{number}Bundle")
    page = client.get("/newest?page=999")
    assert "Page 2 of 2" in page.text and names(page) == ["acme/N0Bundle"]


@pytest.mark.parametrize(
    ("path", "location"),
    [
        ("/updated/?q=a+b", "/updated?q=a+b"),
        ("/bundles/a/b//", "/bundles/a/b"),
        ("/%5Ca.example/", "/%5Ca.example"),
    ],
)
@embedded_only
def test_a_trailing_slash_is_dropped(client, path, location):
    assert client.get(path).location == location


@embedded_only
def test_the_chosen_version_stays_in_every_link_and_form_but_not_in_the_badge(client):
    store("acme/PaginatorBundle", tags=PAGINATOR)
    bundle = "/bundles/acme/PaginatorBundle"
    for path in (bundle, "/", "/owners/acme", "/add", "/upgrade", "/sign-in", "/nothing"):
        page = client.get(f"{path}?symfony=5.4").text
        addresses = re.findall(r'(?:<a[^>]* href|method="post" action)="(/(?!api/|feed)[^"]*)', page)
        assert addresses and [each for each in addresses if "symfony=5.4" not in each] == [], path
        assert 'name="symfony" value="5.4"' in re.search('role="search".*?</form>', page, re.S)[0]
    assert f"(http://localhost{bundle})" in client.get(f"{bundle}?symfony=5.4").text
    assert 'value="5.4" selected' in client.get("/upgrade?symfony=5.4").text
