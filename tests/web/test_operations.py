import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from bundlehub.brokers.exchange import Delivery
from bundlehub.clock import now
from bundlehub.models.bundles.runs import Run
from bundlehub.models.database import close_database
from bundlehub.models.queues.failures import Failure
from bundlehub.models.queues.unrouted import Kept
from bundlehub.web.operations import failures
from tests.support.servers import embedded_only
from tests.support.shelves import put, stock_up
from tests.web.samples import PASSWORD, post, store, text_of


@pytest.fixture
def operator(client, configure, tmp_path):
    (tmp_path / "bundlehub.yml").write_text("locations: {sf: [wh_1, wh_2, wh_3]}")
    configure()
    post(client, "/sign-in", password=PASSWORD)
    return client


def fail(number, queue="q", body=b"{}"):
    Failure.record(key=str(number), kind="message", queue=queue, reason=f"reason {number}", body=body)


def test_a_part_of_a_sku_leads_to_its_locations_total_and_prices(operator):
    stock_up("sf.wh_1", **{"AB/1%": "0.0000001", "AB/2": 1, "C": 1})
    stock_up("sf.wh_2", **{"AB/1%": 5})
    put("pricing.sf.wh_1", *({"sku": sku, "price": "12.50", "currency": "EUR"} for sku in ("AB/1%", "AB/3")))
    assert "AB/1% 5.0000001 2 AB/2 1 1 AB/3 – 0" in text_of(operator.get("/operations/stock?q=b/"))
    page = text_of(operator.get("/operations/stock?q=%25", follow_redirects=True))
    for part in ("5.0000001 in stock", "sf wh_1 0.0000001", "sf wh_3 – not reported", "12.50 EUR"):
        assert part in page
    assert "0.0000001" in operator.get("/operations/stock/sf/wh_1").text
    assert "No SKU has that text" in operator.get("/operations/stock?q=_%00").text
    assert operator.get("/operations/sku?sku=%00").status_code == 404


@embedded_only
def test_a_skus_history_is_newest_first(operator):
    movement = {"sku": "A", "change": -3, "id": "SO-1", "at": now().isoformat()}
    put("inventory.sf.wh_1", {"sku": "A", "quantity": 10}, movement)
    page = text_of(operator.get("/operations/sku?sku=A"))
    assert re.search(r"movement SO-1 .*? UTC -3 7 sf wh_1: count 2020-01-01 08:00:00 UTC \+10 10", page)


@embedded_only
def test_silent_and_retired_locations_are_listed(operator):
    stock_up("sf.old", A=1)
    page = text_of(operator.get("/operations/stock"))
    assert "sf old not in the settings 1" in page and "sf wh_3 0 nothing sent yet" in page
    assert [operator.get(f"/operations/stock/sf/{each}").status_code for each in ("wh_3", "x")] == [200, 404]


@embedded_only
def test_with_locations_and_no_bundles_the_site_opens_on_stock(operator):
    assert operator.get("/").location == "/operations/stock"
    post(operator, "/sign-out")
    store("acme/VaultBundle", public=False)
    assert "<h1>Stock by location</h1>" in operator.get("/").text
    store("acme/MenuBundle")
    assert "Best Symfony bundles" in operator.get("/").text


def test_every_failure_can_be_reached_and_read_whole(operator):
    fail(0, body=b"<i>" + b"x" * 1000 + b"\xff")
    for number in range(1, 60):
        fail(number, body=b"")
    last = operator.get("/operations/failures?page=3")
    assert "reason 0" in last.text and "… and 604 more bytes" in last.text and "<i>" not in last.text
    whole = operator.get(re.search('href="([^"]*)">… and', last.text)[1])
    assert (whole.mimetype, whole.text) == ("text/plain", f"<i>{'x' * 1000}\\xff")
    assert "11 messages set aside" in operator.get("/operations/failures?q=REASON+5").text
    assert "No failure has that text" in operator.get("/operations/failures?q=%25%00").text


def test_dropping_asks_first_and_spares_what_the_operator_has_not_seen(operator):
    for number, queue in enumerate(("wh_1", "wh_2", "wh_1")):
        fail(number, queue)
    up_to = re.search(r'name="up_to" value="(\d+)"', operator.get("/operations/failures?q=wh_1").text)[1]
    fail(3, "wh_1")
    path = "/operations/failures/drop?q=wh_1"
    assert "Drop 2 messages?" in post(operator, path, up_to=up_to).text and Failure.total() == 4
    assert "No message was chosen" in operator.get(post(operator, path).location).text
    post(operator, path, up_to=up_to, confirmed="yes")
    assert [failure.key for failure in Failure.oldest_first()] == ["1", "3"]


def test_a_double_click_acts_once_and_its_notice_is_shown_once(operator, monkeypatch):
    def send(form_id):
        return operator.post("/operations/failures/drop", data=form | {"form_id": form_id})

    drop_many = Failure.drop_many
    monkeypatch.setattr(Failure, "drop_many", lambda ids: (drop_many(ids), time.sleep(0.1))[0])
    monkeypatch.setattr(failures, "MOST_AT_ONCE", 2)
    for number in range(5):
        fail(number)
    form = {"token": operator.get_cookie("bundlehub_token").value, "up_to": 99, "confirmed": "yes"}
    with ThreadPoolExecutor() as pool:
        _, second = pool.map(send, ["one page"] * 2)
    assert "2 messages dropped." in operator.get(second.location).text and Failure.total() == 3
    assert 'role="status"' not in operator.get(second.location).text
    send("the page loaded anew")
    assert Failure.total() == 1


def test_kept_messages_can_be_read_and_dropped(operator):
    misspelt = Delivery("inventory.sf.wh1", json.dumps({"sku": "A" * 500}).encode())
    Kept.keep([(misspelt, 1), (misspelt, 2), (Delivery("inventory.sf.wh_4", b"{}"), 3)])
    page = operator.get("/operations/kept?key=inventory.sf.wh1")
    assert "2 messages without a queue" in page.text and 'list="keys" value="inventory.sf.wh_1"' in page.text
    assert json.loads(operator.get(re.search('href="([^"]*)">… and', page.text)[1]).text) == {
        "sku": "A" * 500
    }
    assert 'list="keys" value=""' in operator.get("/operations/kept?key=inventory.sf.wh_4").text
    typo = post(operator, "/operations/kept?key=inventory.sf.wh1", to="typo")
    assert typo.status_code == 400 and 'list="keys" value="typo"' in typo.text
    assert "typo has no queue either; the field below suggests the keys." in typo.text
    assert "Drop 2 messages?" in post(operator, "/operations/kept/drop?key=inventory.sf.wh1").text
    post(operator, "/operations/kept/drop?key=inventory.sf.wh1", confirmed="yes")
    assert [each["routing_key"] for each in Kept.summary()] == ["inventory.sf.wh_4"]


@embedded_only
@pytest.mark.parametrize("action", ["failures", "failures/drop", "kept", "kept/drop"])
def test_nothing_is_changed_by_another_site_or_a_visitor(operator, action):
    path = f"/operations/{action}"
    fail(1)
    assert operator.get(f"{path}?id=1&confirmed=yes").status_code in (200, 405) and Failure.total() == 1
    assert operator.post(path).status_code == 403
    assert post(operator, path, {"Sec-Fetch-Site": "cross-site"}).status_code == 403
    post(operator, "/sign-out")
    refused = post(operator, path)
    assert refused.status_code == 401 and "reason 1" not in refused.text


@embedded_only
def test_only_our_own_form_is_offered_again_while_the_database_is_down(operator, configure, tmp_path):
    close_database()
    (tmp_path / "broken").write_text("no database" * 100)
    configure(database_url=f"sqlite:///{tmp_path}/broken")
    form = {"token": operator.get_cookie("bundlehub_token").value, "id": 7}
    for site, is_offered in (("same-origin", True), ("same-site", False)):
        page = operator.post("/operations/failures/drop", data=form, headers={"Sec-Fetch-Site": site})
        assert page.status_code == 503 and "broken" not in page.text
        assert ('name="id" value="7"' in page.text) == is_offered


@embedded_only
def test_an_error_has_a_date_and_says_whether_it_was_mended(operator):
    store("acme/MenuBundle")
    Run.update(last_error="clone: refused", last_error_at=now() - timedelta(days=3)).execute()
    assert "Last error, 3 days ago: clone" in text_of(operator.get("/bundles/acme/MenuBundle"))
    Run.update(succeeded_at=now()).execute()
    assert "3 days ago, since mended: clone" in text_of(operator.get("/bundles/acme/MenuBundle"))
