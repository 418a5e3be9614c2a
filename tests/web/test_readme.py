import re

import pytest

from bundlehub.bundles.hosts.registry import web_pages_of
from bundlehub.bundles.hosts.web_pages import WebPages
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.settings import get_settings
from bundlehub.web.bundles import readme

HOME = "https://github.com/acme/MenuBundle"


def render(text, path="README.md", url=f"{HOME}.git"):
    upstream = web_pages_of(Bundle(url=url, on_github=False), get_settings())
    return str(readme.render_readme(text, path, "3.x", upstream).html)


def addresses(html):
    return re.findall(r'(?:href|src)="([^"]*)"', html)


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("[a](setup.md#top)", f"{HOME}/blob/3.x/docs/setup.md#top"),
        ("[a](../LICENSE)", f"{HOME}/blob/3.x/LICENSE"),
        ("[a](/src/Menu.php)", f"{HOME}/blob/3.x/src/Menu.php"),
        ("[a](../../../issues)", f"{HOME}/issues"),
        ("![a](logo.png)", f"{HOME}/raw/3.x/docs/logo.png"),
        ('<img src="./logo.png">', f"{HOME}/raw/3.x/docs/logo.png"),
        (f"![a]({HOME}/blob/3.x/logo.png)", f"{HOME}/raw/3.x/logo.png"),
        ("[a](//other.example/x)", "https://other.example/x"),
        ("[a](#Usage)", "#readme-usage"),
        ("[a](#user-content-usage)", "#readme-usage"),
        ("[a](#État)", "#readme-état"),
        ("![a](http://other.example/x.png)", "https://other.example/x.png"),
        ("[a](http://other.example/x)", "http://other.example/x"),
    ],
)
def test_addresses_are_resolved_against_the_folder_and_branch(text, address):
    assert addresses(render(text, "docs/README.md")) == [address]


def test_each_host_has_its_own_layout_and_an_unknown_one_has_none():
    text = "[a](x.md) ![b](y.png)"
    assert addresses(render(text, url="https://gitlab.com/a/b.git")) == [
        "https://gitlab.com/a/b/-/blob/3.x/x.md",
        "https://gitlab.com/a/b/-/raw/3.x/y.png",
    ]
    assert addresses(render(f"{text} [c](/operations) [d](http:add)", url="/srv/git/b")) == []


def test_markdown_has_githubs_additions():
    html = render(
        "\ufeff# Set `up`!\n# Set up\n\n|a|\n|-:|\n|~~b~~|\n\n> [!NOTE]\n> c\n\n<details>d</details>"
    )
    assert re.findall(r'id="(.*?)"', html) == ["readme-set-up", "readme-set-up-1"]
    for part in ('<td align="right"><s>b</s>', 'alert-title">Note<', "<details>d</details>"):
        assert part in html


def test_footnotes_task_lists_and_emoji_codes_are_rendered():
    html = render("- [x] a[^n] :tada: `:tada:` 10:30:00\n- [ ] b\n\n[^n]: The note.")
    assert [" checked" in box for box in re.findall("<input[^>]* disabled[^>]*>", html)] == [True, False]
    assert addresses(html) == ["#readme-fn1", "#readme-fnref1"] and 'id="readme-fn1"' in html
    assert "🎉 <code>:tada:</code> 10:30:00" in html


def test_headings_in_html_get_githubs_anchors_too():
    html = render('<h2 align="center">Q &amp; <b>A</b></h2>\n\n## Q & A\n## :tada: Go\n<h3 id="Own">B</h3>')
    assert re.findall('id="readme-(.*?)"', html) == ["q--a", "q--a-1", "tada-go", "own", "b"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("README.md", "```php\nreturn '<b>';\n```\n\n```nonsense\n<b>\n```"),
        ("README.rst", ".. code:: php\n\n    return '<b>';\n\n.. code-block:: nonsense\n\n    <b>"),
    ],
)
def test_code_is_highlighted_and_stays_text(path, text):
    html = render(text, path)
    assert '<span class="hl-k">return</span>' in html and html.count("&lt;b&gt;") == 2


def test_an_image_on_the_repositorys_own_host_keeps_plain_http():
    assert addresses(render("![a](a.png)", url="http://gitlab.com/a/b"))[0].startswith("http://gitlab.com/")


def test_bare_urls_become_links_but_file_names_and_code_do_not():
    text = (
        "See https://x.example/a_b_c?d=1. (http://y.example/e) README.md, git@x.com:a/b, `https://z.example`"
    )
    assert addresses(render(text)) == ["https://x.example/a_b_c?d=1", "http://y.example/e"]


def test_an_address_that_starts_with_www_is_a_link():
    text = "See www.example.org. (www.example.org/a_b?c=1) awww.example.org www. `www.code.example`"
    assert addresses(render(text)) == ["http://www.example.org", "http://www.example.org/a_b?c=1"]
    assert ">www.example.org</a>." in render(text)


@pytest.mark.parametrize(
    ("headings", "link", "reached"),
    [
        (["⚙️ Setup"], "%EF%B8%8F-setup", "⚙️ Setup"),
        (["⚙️ Setup"], "-setup", "⚙️ Setup"),
        (["⚙️ Setup"], "setup", "⚙️ Setup"),
        (["Setup", "⚙️ Setup"], "-setup", "⚙️ Setup"),
        (["🚀 Setup"], "\ufe0f-setup", "🚀 Setup"),
        (["⚙️ Setup", "🚀 Setup"], "-setup", "🚀 Setup"),
        (["👩‍💻 Code"], "%E2%80%8D-code", "👩‍💻 Code"),
        (["हिन्दी"], "हिन्दी", "हिन्दी"),
        (["Menu", "Top"], "top", "Top"),
    ],
)
def test_a_link_reaches_its_heading_with_or_without_an_emojis_invisible_parts(headings, link, reached):
    html = render("".join(f"## {heading}\n" for heading in headings) + f"[a](#{link})")
    assert f'id="{addresses(html)[0][1:]}">{reached}<' in html


def test_githubs_link_to_an_emoji_heading_works_in_restructuredtext():
    html = render("`a <#%EF%B8%8F-setup>`_\n\n⚙️ Setup\n==========\n\nText", "README.rst")
    assert f'<section id="{addresses(html)[0][1:]}">' in html


def test_links_to_the_top_lead_to_the_start_of_the_readme():
    assert addresses(render("[a](#top) [b](#README) [c](#readme-ov-file) [d](#)")) == ["#readme"] * 4


def test_sphinx_directives_and_roles_keep_their_content():
    text = """
Title
=====

Use :class:`Menu` or ``new Menu()``, see :doc:`the manual </manual>` and `setup <setup.rst>`_.

.. configuration-block::

    .. code-block:: yaml
        :caption: config.yaml

        menu: <true>

        twig: ~

    .. code-block::

        first();

        second();

.. versionadded:: 2.1

    A *new* option.
"""
    html = render(text, "README.rst")
    assert [re.sub("<.*?>", "", code) for code in re.findall(r"<pre[^>]*>(.*?)</pre>", html, re.S)] == [
        "menu: &lt;true&gt;\n\ntwig: ~",
        "first();\n\nsecond();",
    ]
    assert "<code>new Menu()</code>" in html and "New in version 2.1" in html
    assert "Use Menu or new Menu(), see the manual and setup." in re.sub("<.*?>", "", html)
    assert "<em>new</em>" in html and addresses(html) == [f"{HOME}/blob/3.x/setup.rst"]


def test_restructured_text_reads_no_file_and_passes_no_raw_html(tmp_path):
    (secret := tmp_path / "secret.svg").write_text("<svg xmlns='http://www.w3.org/2000/svg'>hunter2</svg>")
    directives = [
        f".. include:: {secret}",
        f".. raw:: html\n   :file: {secret}",
        f".. csv-table::\n   :file: {secret}",
        f".. image:: {secret}\n   :loading: embed",
        f".. image:: file://{secret}\n   :loading: embed",
        ".. raw:: html\n\n   <b>hunter2</b>",
    ]
    html = render("\n\n".join([*directives, "The *end*."]), "README.rst")
    assert "hunter2" not in html and "<em>end</em>" in html


def test_other_formats_are_plain_text():
    assert render("= <b>Title</b>", "README.adoc") == '<pre class="plain">= &lt;b&gt;Title&lt;/b&gt;</pre>'


def test_a_huge_readme_is_cut():
    rendered = readme.render_readme("word " * 400_000, "README", "main", WebPages())
    assert rendered.shortened and len(rendered.html) < readme.LONGEST + 100


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("README.md", f"[a]: https://x.example/{'b' * 100_000}\n\n{'[a] ' * 30_000}"),
        ("README.rst", "".join(f"{' ' * n}- x\n\n" for n in range(0, 900, 2))),
        ("README.rst", "*a " * 3000 + "\n" + ("`a " * 3000 + "\n") * 25),
    ],
    ids=["expansion", "nesting", "backtracking"],
)
def test_a_readme_that_defeats_its_parser_is_text_and_harms_no_other(monkeypatch, path, text):
    with monkeypatch.context() as patch:
        patch.setattr(readme, "SECONDS", 1)
        assert render(text, path).startswith('<pre class="plain">')
    assert render(f"*{len(text)}*") == f"<p><em>{len(text)}</em></p>\n"
