import threading

import pytest

import bundlehub.upgrade
from bundlehub.clock import now
from bundlehub.models.bundles.applications import Application
from bundlehub.web.bundles import joint_upgrade
from tests.support.company import OLD, Company
from tests.support.servers import embedded_only
from tests.web.samples import PASSWORD, store, text_of

pytestmark = embedded_only
PAGE, SIGNED_IN = "/upgrade/all?symfony=7.4", ("operator", PASSWORD)


def follow(files):
    bundle = store(files.name, public=False)
    Application.create(
        bundle=bundle.id, composer_json=files.composer_json, composer_lock=files.lock, read_at=now()
    )


@pytest.fixture
def company(client, world, configure, monkeypatch):
    configure(own_packages="acme/*")
    monkeypatch.setattr(joint_upgrade, "WAIT_SECONDS", 30)
    company = Company(world.packagist).of_four_applications()
    for files in company.files:
        follow(files)
    return company


def test_a_colleague_sees_the_waves_and_a_visitor_sees_nothing(client, company):
    assert client.get(PAGE).status_code == 404
    assert "/upgrade/all" in client.get("/applications", auth=SIGNED_IN).text
    page = client.get(PAGE, auth=SIGNED_IN)
    assert page.text.count('class="box"') == 3 and page.text.count('class="arrow"') == 1
    assert "acme/auth-bundle after acme/core-bundle" in text_of(page)
    assert "other/old-bundle abandoned replaced by other/new-bundle" in text_of(page)


def test_a_plan_is_kept_until_the_applications_change(client, company):
    client.get(PAGE, auth=SIGNED_IN)
    company.package("acme/money", "^7.0", version="1.1.0")
    assert "1 of 4 applications can move" in client.get(PAGE, auth=SIGNED_IN).text
    company.package("acme/new", OLD)
    company.application("acme/wiki", "acme/new")
    follow(company.files[-1])
    assert "2 of 5 applications can move" in client.get(PAGE, auth=SIGNED_IN).text


def test_the_page_reloads_until_a_slow_plan_is_ready(client, company, monkeypatch):
    go_on, plan = threading.Event(), bundlehub.upgrade.plan_upgrades
    monkeypatch.setattr(bundlehub.upgrade, "plan_upgrades", lambda *given: go_on.wait(30) and plan(*given))
    with monkeypatch.context() as impatient:
        impatient.setattr(joint_upgrade, "WAIT_SECONDS", 0)
        waiting = client.get(PAGE, auth=SIGNED_IN)
    go_on.set()
    assert (waiting.status_code, 'http-equiv="refresh"' in waiting.text) == (202, True)
    assert "Wave 2" in client.get(PAGE, auth=SIGNED_IN).text
