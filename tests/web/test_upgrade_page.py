import io
import re

from bundlehub.models.bundles.bundle import Bundle
from bundlehub.web.bundles import upgrade
from tests.support.servers import embedded_only
from tests.web.samples import application, post, store, text_of

pytestmark = embedded_only


def plan(client, files, to="7.4"):
    return post(client, "/upgrade", to=to, **{name: (io.BytesIO(data), name) for name, data in files.items()})


def test_a_plan_stores_nothing_and_tells_nothing_of_a_private_bundle(client, world, tmp_path):
    files = application(world)
    before = plan(client, files).text
    assert "1.0.0 → 2.0.0" in before and not Bundle.select().count()
    store("acme/MenuBundle", public=False)
    assert plan(client, files).text == before
    stored = (path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file())
    assert not any(b"secret/shop" in data for data in stored)


def test_a_blocker_and_an_advisory_are_explained(client, world):
    files = application(world)
    del world.packagist.releases["acme/menu-bundle"]["2.0.0"]
    world.packagist.advise("acme/menu-bundle", "PKSA-1", "<2", title="<i>A flaw</i>")
    page = plan(client, files)
    for words in (
        "is not complete",
        "acme/menu-bundle blocked",
        "symfony/config",
        "still open <i>A flaw</i>",
    ):
        assert words in text_of(page)
    assert "<i>" not in page.text and "<textarea" not in page.text
    assert "It leaves out what is blocked: acme/menu-bundle." in text_of(page)


def test_a_blocked_bundle_gets_the_alternatives_that_the_visitor_may_see(client, world):
    files = application(world)
    for owner in ("acme", "other", "secret"):
        store(f"{owner}/MenuBundle", public=owner != "secret")
    del world.packagist.releases["acme/menu-bundle"]["2.0.0"]
    assert "Suggested alternatives for Symfony 7.4: other/MenuBundle. Check" in text_of(plan(client, files))


def test_a_file_is_offered_only_where_it_changes_and_reaches_the_version(client, world):
    files = application(world)
    offered = [to for to in ("6.4", "7.4", "8.0") if "Download composer.json" in plan(client, files, to).text]
    assert offered == ["7.4"]


def test_a_replacement_is_linked_and_every_command_has_a_row(client, world):
    files = application(world)
    store("acme/MenuBundle", composer={"abandoned": "acme/navigation"})
    page = plan(client, files).text
    assert 'replaced by <a href="https://packagist.org/packages/acme/navigation"' in page
    rows, commands = re.search(r'<textarea[^>]* rows="(\d+)".*?>(.*?)<', page, re.S).groups()
    assert int(rows) >= len(commands.splitlines()) == 2


def test_bad_files_get_their_cause_and_do_not_use_up_the_limit(client, world, configure):
    configure(web_plans_per_hour=1)
    files = application(world)
    swapped = {"lock": files["json"], "json": files["lock"]}
    for given, cause in (({}, "Choose your"), ({"lock": b"{"}, "JSON"), (swapped, "composer.json")):
        response = plan(client, given)
        assert response.status_code == 400 and cause in response.text.partition('role="alert"')[2][:300]
    assert "is no Symfony version" in plan(client, files, to="seven").text
    large = plan(client, {"lock": b" " * upgrade.LARGEST_UPLOAD, "json": b"{}"}, to="8.0")
    assert large.status_code == 413 and "8 MB" in large.text and 'value="8.0" selected' in large.text
    assert client.post("/upgrade").status_code == 403
    assert plan(client, {"lock": files["lock"] + b" " * 600_000}).status_code == 200
    refused = plan(client, files)
    assert refused.status_code == 429 and "Try again in 60 minutes" in refused.text


def test_a_double_click_counts_as_one_plan_but_repeats_have_an_end(client, world, configure):
    configure(web_plans_per_hour=2)
    files = application(world)
    targets = ("7.4", "7.4", "6.4", "8.0", "6.4", "6.4")
    assert [plan(client, files, to).status_code for to in targets] == [200, 200, 200, 429, 200, 429]


def test_a_plan_is_bounded_in_time_and_in_how_many_run_at_once(client, world, monkeypatch):
    files = application(world)
    with upgrade._planners, upgrade._planners:
        assert plan(client, files).status_code == 503
    monkeypatch.setattr(upgrade, "SECONDS", 1e-6)
    response = plan(client, files)
    assert response.status_code == 422 and "time limit" in response.text
