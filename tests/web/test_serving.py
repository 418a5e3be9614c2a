"""`bundlehub web` as a process, where it queues work."""

import hmac
import json
import re
import socket
from urllib.parse import urlencode

import pytest
import requests

from bundlehub.models.bundles import lookups
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.runs import Run
from bundlehub.models.queues.failures import Failure
from bundlehub.settings import get_settings
from bundlehub.web import create_app
from tests.support.hub import wait_for
from tests.support.repos import composer_json
from tests.support.servers import embedded_only
from tests.web.samples import OPERATOR, PASSWORD, change, names

SECRET = "webhook secret"


def add(site, name):
    with requests.Session() as session:
        token = re.search('name="token" value="(.*?)"', session.get(f"{site}/add").text)[1]
        return session.post(f"{site}/add", {"token": token, "repository": name})


def signed(body, event="push", secret=SECRET, kind="application/json"):
    signature = hmac.new(secret.encode(), body.encode(), "sha256").hexdigest()
    headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}", "Content-Type": kind}
    return {"data": body.encode(), "headers": headers}


def push(site, **repository):
    return requests.post(f"{site}/webhooks/github", **signed(json.dumps({"repository": repository})))


def idle():
    wait_for(lambda: not Run.count(Run.stage.is_null(False)))


def test_adding_tells_nothing_of_a_private_repository(hub, world, configure, start_site):
    configure(github_token=world.token)
    if hub.on_servers:
        hub.worker()
    world.bundle("acme/OpenBundle")
    world.repository("acme/library", {"README.md": "A library"})
    world.bundle("acme/HiddenBundle", facts={"private": True})
    world.git.private["acme/HiddenBundle"] = world.token
    site = start_site()
    names = ("OpenBundle", "library", "HiddenBundle", "MissingBundle")
    pages = {name: add(site, f"acme/{name}").url for name in names}
    idle()
    assert lookups.find("acme/HiddenBundle", get_settings()).status == "active"
    assert requests.get(pages["OpenBundle"]).text.count('aria-label="done"') == 5
    assert "This is not a Symfony bundle" in requests.get(pages["library"]).text
    for since, words in ((9999999999, "takes a few seconds"), (0, "no public repository")):
        hidden, missing = (
            requests.get(re.sub(r"\?(.*=)\d+$", rf"/stages?\g<1>{since}", pages[name])).text
            for name in names[2:]
        )
        assert hidden == missing and words in hidden

    world.github["acme/HiddenBundle"].private = False
    add(site, "acme/HiddenBundle")
    wait_for(lambda: requests.get(f"{site}/bundles/acme/HiddenBundle").ok)


@embedded_only
@pytest.mark.parametrize("trouble", ["down", "token", "quota"])
def test_while_github_does_not_answer_a_name_is_queued_and_not_blamed(world, configure, start_site, trouble):
    configure(github_token="ghp_revoked" if trouble == "token" else world.token)
    world.bundle("acme/FooBundle")
    if trouble == "down":
        world.git.fault = "down"
        world.github.script(*[503] * 100)
    if trouble == "quota":
        for resource in ("core", "graphql"):
            world.github.set_quota(resource, 0)
    page = re.sub(r"\d+$", "0", add(start_site(), "acme/FooBundle").url)
    wait_for(lambda: "GitHub is not answering" in requests.get(page).text, 30)


@embedded_only
def test_a_package_name_leads_to_its_bundle(world, start_site):
    world.bundle("KnpLabs/KnpMenuBundle")
    world.list_on_packagist("knplabs/knp-menu-bundle", "KnpLabs/KnpMenuBundle")
    page = add(start_site(), "https://packagist.org/packages/knplabs/knp-menu-bundle").url
    wait_for(lambda: 'href="/bundles/KnpLabs/KnpMenuBundle"' in requests.get(page).text)


def test_a_burst_of_pushes_makes_one_update(served, world, configure, start_site):
    configure(web_webhook_secret=SECRET)
    repo = world.bundle("acme/FooBundle")
    served.run("add", "acme/FooBundle")
    site, before = start_site(), Run.get().number
    unknown = push(site, id=1, full_name="acme/UnknownBundle")
    repo.tag("v2.0.0")
    replies = [push(site, id=world.github["acme/FooBundle"].id, full_name="acme/Renamed") for _ in range(4)]
    assert {(each.status_code, each.text) for each in replies} == {(202, unknown.text)}
    idle()
    assert (Bundle.get().latest, Run.get().number, Bundle.select().count()) == ("v2.0.0", before + 1, 1)

    repo.tag("v3.0.0")
    event = {"repository": {"full_name": "ACME/foobundle"}, "commits": ["x" * 600_000]}
    form = signed(urlencode({"payload": json.dumps(event)}), kind="application/x-www-form-urlencoded")
    assert requests.post(f"{site}/webhooks/github", **form).status_code == 202
    wait_for(lambda: Bundle.get().latest == "v3.0.0")


@embedded_only
def test_the_webhook_takes_only_what_is_signed(database, configure):
    def post(**request):
        response = create_app().test_client().post("/webhooks/github", **request)
        return response.status_code, response.json.get("status")

    assert post(**signed("{}", "ping", secret="")) == (403, None)
    configure(web_webhook_secret=SECRET)
    assert post(**signed("{}", "ping")) == (200, "pong")
    assert post(**signed("{}", "star")) == (200, "ignored")
    assert post(**signed("{}", secret="another")) == (403, None)
    assert post(**signed("{}") | {"data": b"{ }"}) == (403, None)
    assert post(data=b"{}", headers={"X-GitHub-Event": "ping"}) == (403, None)
    for body in ("", "[]", '{"repository": {"id": 1e30}}', '{"a":' * 100_000):
        assert post(**signed(body)) == (400, None)


@embedded_only
def test_a_broker_outage_is_a_503_and_spares_the_other_pages(hub, start_site, configure):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        configure(broker_url=f"amqp://guest:guest@127.0.0.1:{closed.getsockname()[1]}/")
        site = start_site()
        response = add(site, "acme/FooBundle")
    assert response.status_code == 503 and "RabbitMQ" not in response.text
    assert requests.get(site).ok


@embedded_only
def test_a_taken_port_gets_one_line_and_sigterm_ends_the_site(hub, start_site):
    port = start_site().rpartition(":")[2]
    assert f"cannot listen on 127.0.0.1:{port}" in hub.run("web", "--port", port, status=2).stderr
    assert hub.processes[0].stop() == 0


@embedded_only
def test_without_the_extra_only_the_site_is_missing(hub):
    hub.fresh = True
    printed = hub.python("""
        import sys
        sys.modules.update(dict.fromkeys(["flask", "waitress", "werkzeug", "markdown_it", "nh3", "docutils"]))
        import bundlehub.actors
        from click.testing import CliRunner
        from bundlehub.cli import main
        for command in ("list", "web"):
            result = CliRunner().invoke(main, [command])
            print(result.exit_code, result.stderr.strip())
    """)
    assert printed.splitlines()[0].startswith("0")
    assert printed.splitlines()[1:] == ["2 error: the site needs the extra: install bundlehub[web]"]


def test_the_operator_sees_queues_and_failures(served, configure, start_site):
    configure(web_operator_password=PASSWORD)
    served.run("add", "acme/MissingBundle", "--no-wait")
    served.wait_until_idle()
    Failure.record(key="k", kind="message", queue="q", reason="<i>reason</i>", body=b"<i>body</i>\xff")
    response = requests.get(f"{start_site()}/operations", auth=OPERATOR)
    assert response.headers["Cache-Control"] == "private, no-store" and "<i>" not in response.text
    for text in (f"{served.namespace}.backlog", "acme/MissingBundle: clone", "2 set aside", "&lt;i&gt;body"):
        assert text in response.text


@embedded_only
def test_a_monorepos_entries_have_pages_and_follow_its_webhook(hub, world, configure, start_site):
    configure(web_webhook_secret=SECRET)
    repo = world.repository("acme/mono", {"packages/foo/composer.json": composer_json("acme/foo-bundle")})
    hub.run("add", "acme/mono")
    site, page = start_site(), "/bundles/acme/mono:packages/foo"
    assert f'href="{page}"' in requests.get(f"{site}/add/progress/stages?repository=acme/mono").text
    shown = requests.get(f"{site}/bundles/acme/foo-bundle")
    assert (shown.status_code, shown.url) == (200, site + page)

    repo.tag("v2.1.0")
    push(site, full_name="acme/mono")
    wait_for(lambda: Bundle.get(folder="packages/foo").latest == "v2.1.0")


@embedded_only
def test_a_monorepos_page_lists_its_entries_and_split_repositories(hub, world, client):
    manifests = {f"packages/{name}/composer.json": composer_json(f"acme/{name}-bundle") for name in "ab"}
    world.repository("acme/mono", manifests)
    world.bundle("acme/BBundle")
    world.list_on_packagist("acme/b-bundle", "acme/BBundle")
    hub.run("add", "acme/mono")
    assert names(client.get("/bundles/ACME/mono")) == ["acme/mono:packages/a", "acme/BBundle"]
    assert names(client.get("/bundles/acme/mono?symfony=7.4")) == ["acme/BBundle"]  # The entry has no tag.

    change(Bundle.get(name="acme/mono"), public=False)
    assert client.get("/bundles/acme/mono").status_code == 404
    assert client.get("/bundles/acme/mono", auth=OPERATOR).status_code == 200
