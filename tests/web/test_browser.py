"""The main paths in Chromium."""

import json
import re
import shutil
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from bundlehub.models.queues.unrouted import Kept
from bundlehub.settings import get_settings
from bundlehub.web.bundles.webhook import LARGEST_BODY
from tests.faults.proxy import Proxy
from tests.support.hub import wait_for
from tests.support.servers import embedded_only, only_on_servers, skip_or_fail
from tests.support.warehouse import Warehouse
from tests.web.samples import PAGINATOR, PASSWORD, application, store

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


DOUBLE_CLICK = "button => { button.click(); setTimeout(() => button.click(), 25) }"
PHONE = {"width": 360, "height": 700}
# Whether the page, or any table on it, has more to its right than is shown.
OVERFLOWS = (
    "[...document.querySelectorAll('html, .scroll')].some(each => each.scrollWidth > each.clientWidth)"
)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        skip_or_fail("Chromium is not on PATH")
    flags = [f"--disable-{flag}" for flag in FLAGS.split()]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=flags) as it,
    ):
        yield it


@pytest.fixture
def visit(browser):
    """Opens a page that can reach the site under test and nothing else."""
    with ExitStack() as stack:

        def open_page(site, path="/", **options):
            context = stack.enter_context(browser.new_context(base_url=site, **options))
            context.route(lambda url: not url.startswith(f"{site}/"), lambda route: route.abort())
            page = context.new_page()
            page.goto(path)
            return page

        yield open_page


def follow(page, role, name):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()
    assert not page.evaluate(OVERFLOWS), page.url


def choose(page, symfony):
    page.locator(".menu summary").click()
    follow(page, "button", symfony)


def sign_in(page, password=PASSWORD):
    page.get_by_label("Password").fill(password)
    follow(page, "button", "Sign in")


def tab_to(page, target):
    for _ in range(30):
        page.keyboard.press("Tab")
        if target.and_(page.locator(":focus")).count():
            return
    pytest.fail("the keyboard does not reach it")


@embedded_only
def test_add_find_and_read_a_bundle_by_keyboard_without_javascript(world, start_site, visit):
    world.bundle("acme/MenuBundle", files={"README.md": "# Menus\n\nSee [the manual](docs/index.md)."})
    page = visit(start_site(), java_script_enabled=False)

    def press(role, name):
        tab_to(page, page.get_by_role(role, name=name))
        with page.expect_navigation():
            page.keyboard.press("Enter")

    press("link", "Add a bundle")
    expect(page.get_by_label("Repository")).to_be_focused()
    with page.expect_navigation():
        page.keyboard.type("acme/MenuBundel\n")
    correction = page.get_by_label("Correct the name")
    tab_to(page, correction)
    with page.expect_event("framenavigated"):
        page.keyboard.type("acme/Menu")
    expect(correction).to_be_focused()
    with page.expect_navigation():
        page.keyboard.type("Bundle\n")
    stages = page.frame_locator("iframe") if page.locator("iframe").count() else page
    expect(stages.get_by_role("link", name="See the bundle")).to_be_visible(timeout=60_000)
    expect(stages.get_by_role("img", name="done")).to_have_count(5)

    tab_to(page, page.get_by_role("searchbox"))
    with page.expect_navigation():
        page.keyboard.type("menu\n")
    tab_to(page, page.locator(".menu summary"))
    page.keyboard.press("Enter")
    press("button", "6.4")
    expect(page.get_by_text("1 bundle with a release for Symfony 6.4")).to_be_visible()
    press("link", "MenuBundle")
    manual = f"{world.git.url}/acme/MenuBundle/blob/main/docs/index.md"
    expect(page.get_by_role("link", name="the manual")).to_have_attribute("href", manual)
    expect(page.get_by_role("img", name="Score history")).to_be_visible()
    command = page.get_by_label("Composer command")
    tab_to(page, command)
    expect(command).to_have_value(re.compile(r"composer require 'acme/menu-bundle:\^1"))


@embedded_only
def test_find_a_release_for_a_symfony_version_and_judge_it(start_site, visit):
    every_symfony = {"v2.0.0": "^2.1 || ^3.0 || ^4.0", "v1.0.0": "~2.0"}
    readme = "[Go](#user-content-end)\n\n```php\nreturn 1;\n```\n" + "\nText\n" * 99 + "\n<h2>End</h2>"
    store("acme/PaginatorBundle", tags=PAGINATOR | every_symfony, readme=readme)
    store("acme/FreshBundle", tags={"v1.0.0": "^5.4"}, idle=0)
    store("acme/NewBundle", stars=3000)
    page = visit(start_site(), "/updated", viewport={"width": 1280, "height": 800})
    choose(page, "5.4")
    expect(page.locator("[aria-current=page]")).to_have_text("Recently updated")
    expect(page.locator(".bundles h2")).to_have_text(["acme/FreshBundle", "acme/PaginatorBundle"])

    page.get_by_role("searchbox").fill("pagniator symfony 5.4")
    follow(page, "button", "Search")
    follow(page, "link", "paginator")
    expect(page.get_by_text("v5.9.0 for Symfony 5.4")).to_be_visible()
    follow(page, "link", re.compile("PaginatorBundle"))
    page.set_viewport_size(PHONE)
    expect(page.get_by_label("Composer command")).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Composer command")).to_have_value(re.compile(r"\^5\.9\.0"))
    assert not page.evaluate(OVERFLOWS)
    expect(page.get_by_text("PHP >=8.1").first).to_be_visible()
    colour = "element => getComputedStyle(element).color"
    assert page.locator("pre .hl-k").evaluate(colour) != page.locator("pre").evaluate(colour)
    page.get_by_role("link", name="Go", exact=True).click()
    expect(page.locator(".readme :target")).to_have_text("End")

    for path in ("/bundles/acme/PaginatorBundle", "/search"):
        page.goto(f"{path}?symfony=7.4")
        choose(page, "5.4")
        page.go_back()
        expect(page.locator(".menu summary")).to_have_text("Symfony 7.4")


@embedded_only
def test_plan_an_upgrade_and_download_the_new_composer_json(world, start_site, visit, tmp_path):
    files = application(world)
    store("acme/MenuBundle")
    page = visit(start_site(), viewport=PHONE, java_script_enabled=False)
    follow(page, "link", "Plan an upgrade")
    with (archive := tmp_path / "shop.zip").open("wb") as file:
        file.truncate(LARGEST_BODY + 1)  # The server itself takes no more.
    page.get_by_label("composer.lock").set_input_files(archive)
    follow(page, "button", "Make the plan")
    expect(page.get_by_role("alert")).to_contain_text("8 MB")
    for name, data in files.items():
        upload = {"name": f"composer.{name}", "mimeType": "application/json", "buffer": data}
        page.get_by_label(upload["name"]).set_input_files(upload)
    page.get_by_label("Symfony version").select_option("7.4")
    follow(page, "button", "Make the plan")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "composer.json"
    required = json.loads(download.value.path().read_text())["require"]
    assert required == {"acme/menu-bundle": "^2.0", "symfony/config": "7.4.*"}
    follow(page, "link", "acme/menu-bundle")
    expect(page.locator(".menu summary")).to_have_text("Symfony 7.4")


@embedded_only
def test_the_operator_mends_stock_on_a_phone(hub, configure, start_site, visit):
    configure(web_operator_password=PASSWORD)
    warehouse, sku = Warehouse(hub), "A-VERY-LONG-STOCK-KEEPING-UNIT-OF-A-WHOLESALER"
    warehouse.configure("wh_1")
    page = visit(start_site(), "/operations/failures", viewport=PHONE)
    warehouse.wait_for_consumers(warehouse.key())
    warehouse.send(warehouse.key("wh1"), {"sku": sku, "quantity": 7})
    warehouse.send(warehouse.key(), {"sku": "B", "quantity": "many"}, b"broken")
    first, second = warehouse.failures(2)
    wait_for(Kept.summary)
    sign_in(page)

    follow(page, "link", "Overview")
    follow(page, "link", "see the failures")
    page.get_by_label(f"Failure {first.id}").check()
    follow(page, "button", "Retry")
    expect(page.get_by_role("status")).to_have_text("1 message queued again.")
    page.get_by_label(f"Failure {second.id}").check()
    follow(page, "button", "Drop")
    follow(page, "button", "Drop for good")
    assert [failure.body for failure in warehouse.failures(1)] == [first.body]

    follow(page, "link", "Overview")
    follow(page, "link", warehouse.key("wh1"))
    key = page.get_by_label("The right routing key")
    key.fill("typo")
    follow(page, "button", "Move them")
    expect(page.get_by_role("alert")).to_contain_text("typo has no queue either")
    expect(key).to_have_value("typo")
    page.goto(page.url)
    page.get_by_role("button", name="Move them").evaluate(DOUBLE_CLICK)
    expect(page.get_by_role("status")).to_have_text("1 message moved.")
    wait_for(lambda: warehouse.stock() == {sku: 7})
    follow(page, "link", "wh_1")
    follow(page, "link", sku)
    expect(page.get_by_role("heading", name="7 in stock")).to_be_visible()
    follow(page, "button", "Sign out")
    page.goto("/operations")
    expect(page.get_by_label("Password")).to_be_visible()


@only_on_servers
@pytest.mark.parametrize("server", ["broker", "database"])
def test_an_operators_form_outlasts_an_outage(server, hub, configure, start_site, visit):
    warehouse = Warehouse(hub)
    warehouse.configure("wh_1")
    worker = hub.worker()
    warehouse.wait_for_consumers(warehouse.key())
    warehouse.send(warehouse.key("wh9"), {"sku": "A", "quantity": 7})
    warehouse.send(warehouse.key(), b"broken", b"also broken")
    failure, _ = warehouse.failures(2)
    wait_for(Kept.summary)
    worker.kill()

    def send_in_an_outage_and_again(button):
        proxy.is_down = True
        proxy.cut()
        follow(page, "button", button)
        expect(page.get_by_role("alert")).to_contain_text(f"{server} is unavailable")
        proxy.is_down = False
        follow(page, "button", button if server == "broker" else "Try again")

    url = urlsplit(getattr(get_settings(), f"{server}_url"))
    with closing(Proxy(url.port)) as proxy:
        proxy.target = url.hostname, url.port
        proxied = url._replace(netloc=f"{url.netloc.rpartition('@')[0]}@127.0.0.1:{proxy.port}").geturl()
        configure(web_operator_password=PASSWORD, **{f"{server}_url": proxied})
        page = visit(start_site(), f"/operations/kept?key={warehouse.key('wh9')}")
        sign_in(page)
        page.get_by_label("The right routing key").fill(warehouse.key())
        send_in_an_outage_and_again("Move them")
        expect(page.get_by_role("status")).to_have_text("1 message moved.")
        follow(page, "link", "Failures")
        page.get_by_label(f"Failure {failure.id}").check()
        send_in_an_outage_and_again("Retry")
        expect(page.get_by_role("status")).to_have_text("1 message queued again.")


@embedded_only
def test_a_hostile_bundle_stays_text_even_without_the_content_security_policy(start_site, visit):
    composer = {"description": DESCRIPTION, "homepage": f"javascript:{ATTACK}", "keywords": [DESCRIPTION]}
    store("acme/EvilBundle", readme=README, composer=composer)
    page = visit(start_site(), bypass_csp=True, viewport=PHONE)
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


@embedded_only
def test_the_demo_fits_a_phone_and_shows_the_operator_its_stock(hub, start_site, visit):
    site = start_site("demo", "--web")
    page = visit(site, "/sign-in", viewport=PHONE, color_scheme="dark")
    sign_in(page, re.search(r"password: (\S+)", hub.processes[0].log)[1])
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("requestfailed", lambda request: complaints.append(request.url))
    for link in ("Trending", re.compile("MenuBundle"), "acme", "Add a bundle", "Operations", "wh_2"):
        follow(page, "link", link)
    expect(page.get_by_role("row").filter(has_text="A-1")).to_contain_text("10")
    assert not complaints
    assert hub.processes[0].stop() == 0
