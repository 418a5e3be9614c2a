import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundlehub.bundles.discovery.links import links_in_html, links_in_text

URL = "https://git.example/acme/menu-bundle"


@pytest.mark.parametrize(
    "text",
    ["{}", "See {}.", "({})", "[it]({}), too", "<{}>", "“{}”!", "'{}'", "**{}**", "{}?!", "见{}。", "{}🎉"],
)
def test_punctuation_is_no_part_of_a_url(text):
    assert list(links_in_text(text.format(URL))) == [URL]


def test_a_url_needs_no_scheme_but_must_be_whole():
    text = f"git.example/acme/a, and/or me@mail.example/x {URL[:-4]}… {URL[:-4]}..."
    assert list(links_in_text(text)) == ["git.example/acme/a"]


def test_html_gives_absolute_hrefs_and_bare_urls_but_no_labels():
    html = f'<a href="{URL}?a=1&amp;b=2">{URL[:-4]}</a><a href="acme/b">b</a><p>{URL}</p><p>next</p>'
    assert list(links_in_html(html)) == [f"{URL}?a=1&b=2", URL]


@given(
    st.lists(st.sampled_from(["<", ">", "<![", "<!", "<a", " href", "=", '"', "&#", "x", "</a>", "]", "9"]))
)
def test_broken_markup_loses_no_earlier_link(pieces):
    assert next(links_in_html(f'<a href="{URL}">it</a>{"".join(pieces)}')) == URL
