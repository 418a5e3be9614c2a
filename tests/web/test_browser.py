"""The main paths in Chromium."""

import re
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import embedded_only, skip_or_fail
from tests.web.samples import store

pytestmark = embedded_only

FLAGS = "gpu quic background-networking component-update sync"
ATTACK = "window.attacked=true"
DESCRIPTION = f'"></a></title><script>{ATTACK}</script><img src=x onerror={ATTACK}>{{{{7*7}}}}'
README = f"""# main

<script>{ATTACK}</script>
<img src="x" onerror="{ATTACK}" width="9000">
<svg onload="{ATTACK}"><a href="javascript:{ATTACK}">svg</a></svg>
<iframe srcdoc="<script>parent.{ATTACK}</script>"></iframe><style>body {{ display: none }}</style>
<base href="https://other.example/"><meta http-equiv="refresh" content="0;url=https://other.example/">
<form action="/add"><input autofocus onfocus="{ATTACK}"></form>
<math><mtext><table><mglyph><style><!--</style><img title="--&gt;&lt;img src=x onerror={ATTACK}&gt;">
</table></mtext></math></article></section></main>
<div id="score" class="top" style="position: fixed; inset: 0">overlay</div>

<a href=" jAvA&#09;script:{ATTACK}">first</a> [second](javascript:{ATTACK})
<a href="data:text/html,<script>{ATTACK}</script>">third</a> [to the end](#the-end)

{"W" * 500}

## The end
"""


@pytest.fixture
def visit():
    """Opens a page that can reach the site under test and nothing else."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        skip_or_fail("Chromium is not on PATH")
    with sync_playwright() as playwright, ExitStack() as stack:
        flags = [f"--disable-{flag}" for flag in FLAGS.split()]
        browser = stack.enter_context(playwright.chromium.launch(executable_path=chromium, args=flags))

        def open_page(site, path="/", **options):
            context = browser.new_context(base_url=site, **options)
            context.route(lambda url: not url.startswith(f"{site}/"), lambda route: route.abort())
            page = context.new_page()
            page.goto(path)
            return page

        yield open_page


def tab_to(page, target):
    for _ in range(30):
        page.keyboard.press("Tab")
        if target.and_(page.locator(":focus")).count():
            return
    pytest.fail("the keyboard does not reach it")


def test_add_find_and_read_a_bundle_by_keyboard_without_javascript(world, start_site, visit):
    world.bundle("acme/MenuBundle", files={"README.md": "# Menus\n\nSee [the manual](docs/index.md)."})
    page = visit(start_site(), java_script_enabled=False)

    def press(role, name):
        tab_to(page, page.get_by_role(role, name=name))
        with page.expect_navigation():
            page.keyboard.press("Enter")

    press("link", "Add a bundle")
    expect(page.get_by_label("Repository")).to_be_focused()
    page.keyboard.type("acme/MenuBundle\n")
    expect(page.get_by_role("link", name="See the bundle")).to_be_visible(timeout=60_000)
    expect(page.get_by_role("img", name="done")).to_have_count(5)

    tab_to(page, page.get_by_role("searchbox"))
    with page.expect_navigation():
        page.keyboard.type("menu\n")
    tab_to(page, page.get_by_label("Symfony version"))
    page.keyboard.type("Symfony 6.4")
    press("button", "Search")
    expect(page.get_by_text("1 bundle with a release for Symfony 6.4")).to_be_visible()
    press("link", "MenuBundle")
    manual = f"{world.git.url}/acme/MenuBundle/blob/main/docs/index.md"
    expect(page.get_by_role("link", name="the manual")).to_have_attribute("href", manual)
    expect(page.get_by_role("img", name="Score history")).to_be_visible()


def test_a_hostile_bundle_stays_text_even_without_the_content_security_policy(start_site, visit):
    composer = {"description": DESCRIPTION, "homepage": f"javascript:{ATTACK}", "keywords": [DESCRIPTION]}
    store("acme/EvilBundle", readme=README, composer=composer)
    page = visit(start_site(), bypass_csp=True, viewport={"width": 360, "height": 700})
    for path in ("/", "/search?q=evil", "/owners/acme", "/bundles/acme/EvilBundle"):
        assert "default-src 'none'" in page.goto(path).headers["content-security-policy"]
        expect(page.get_by_text(DESCRIPTION)).to_be_visible()
        assert page.evaluate("[window.attacked, document.documentElement.scrollWidth]") == [None, 360]

    unsafe = "script, style, base, iframe, form, svg, [style], [class], [onerror]"
    expect(page.locator(".readme").locator(unsafe)).to_have_count(0)
    expect(page.locator("#score, #main")).to_have_count(2)
    assert set(page.evaluate("[...document.links].map(link => link.protocol)")) == {"http:", "https:"}
    page.get_by_role("link", name="to the end").click()
    expect(page.locator(".readme :target")).to_have_text("The end")


def test_the_demo_fits_a_phone_and_shows_the_operator_its_stock(hub, start_site, visit):
    site = start_site("demo", "--web")
    operator = {"username": "anyone", "password": re.search(r"with any name: (\S+)", hub.processes[0].log)[1]}
    page = visit(site, http_credentials=operator, viewport={"width": 360, "height": 700}, color_scheme="dark")
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("requestfailed", lambda request: complaints.append(request.url))
    for link in ("Trending", re.compile("MenuBundle"), "acme", "Add a bundle", "Operator", "wh_2"):
        page.get_by_role("link", name=link, exact=True).click()
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, link
    expect(page.get_by_role("row").filter(has_text="A-1")).to_contain_text("10")
    assert not complaints
    page.goto("/")
    expect(page.get_by_role("link", name="Operations")).to_be_visible()
    assert hub.processes[0].stop() == 0
