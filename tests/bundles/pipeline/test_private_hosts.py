import hmac
import json
import re

import pytest

from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.lookups import troubled
from bundlehub.models.bundles.runs import Run
from tests.support.forges import TOKEN, serve_forge
from tests.support.servers import embedded_only

SECRET = "webhook-secret"

each_host = pytest.mark.parametrize(
    ("database", "forge"), [("embedded", "gitlab"), ("servers", "gitea")], indirect=True
)

VISITOR = """
    import json, sys
    from bundlehub.web import create_app

    site = create_app().test_client()
    replies = [site.open(**request) for request in json.loads({requests!r})]
    print(json.dumps([(reply.status_code, reply.text) for reply in replies]))
"""


@pytest.fixture
def forge(request, hub, world, tmp_path, configure, monkeypatch):
    with serve_forge(request.param, tmp_path / "forge", configure, monkeypatch) as forge:
        configure(sources_organisations=f"{forge.git.url}/platform", web_webhook_secret=SECRET)
        hub.worker()
        yield forge


def visit(hub, *requests):
    return json.loads(hub.python(VISITOR.format(requests=json.dumps(requests))))


def push_event(forge, path, secret):
    url = f"{forge.git.url}/{path}"
    if forge.kind == "gitlab":
        body, headers = json.dumps({"project": {"web_url": url}}), {"X-Gitlab-Token": secret}
        headers["X-Gitlab-Event"] = "Push Hook"
    else:
        body, headers = json.dumps({"repository": {"id": 1, "html_url": url}}), {"X-GitHub-Event": "push"}
        headers["X-Hub-Signature-256"] = (
            "sha256=" + hmac.new(secret.encode(), body.encode(), "sha256").hexdigest()
        )
    return {"path": f"/webhooks/{forge.kind}", "method": "POST", "data": body, "headers": headers}


def facts():
    return {
        bundle.name.rpartition("/")[2]: (bundle.status, bundle.stars, bundle.public)
        for bundle in Bundle.select()
    }


@each_host
def test_an_organisation_is_indexed_and_what_is_private_stays_so(hub, forge):
    forge.bundle("platform/OpenBundle", visibility="public", stars=2, archived=True)
    forge.bundle("platform/StaffBundle", visibility="internal")
    repo = forge.bundle("platform/VaultBundle", description="Our vault")
    forge.bundle("platform/WalledBundle", visibility="public")
    forge.git.private["platform/WalledBundle"] = TOKEN  # As on a host that makes everybody sign in.

    hub.run("discover", "--source", "organisations")

    hidden = dict.fromkeys(("StaffBundle", "VaultBundle", "WalledBundle"), ("active", 0, False))
    assert facts() == {"OpenBundle": ("abandoned", 2, True), **hidden}
    assert hub.json("show", "platform/vault-bundle")["description"] == "Our vault"
    name, head = f"{forge.git.host}/platform/VaultBundle", repo.commit({})
    lists = ["/", "/newest", "/updated", "/trending", "/search?q=bundle", "/api/bundles", "/feed.atom"]
    lists.append(f"/owners/{forge.git.host}/platform")
    pages = [
        f"/bundles/{name}",
        f"/api/bundles/{name}",
        f"/badges/{name}.svg",
        "/bundles/platform/vault-bundle",
    ]
    *replies, forged, pushed = visit(
        hub,
        *({"path": path} for path in lists + pages),
        *(push_event(forge, "platform/VaultBundle", secret) for secret in ("a guess", SECRET)),
    )
    assert [status for status, _ in replies] == [200] * len(lists) + [404] * len(pages)
    assert not any(re.search("(?i)staff|vault|walled", text) for _, text in replies[: len(lists)])
    assert (forged[0], pushed[0]) == (403, 202)
    hub.wait_until_idle()
    assert hub.json("show", name)["head"] == head
    assert TOKEN not in hub.processes[0].log


@each_host
def test_a_night_follows_new_facts_a_rename_and_a_deletion(hub, forge):
    for name in ("Closed", "Deleted", "Old"):
        forge.bundle(f"platform/{name}Bundle", visibility="public")
    hub.run("discover", "--source", "organisations")
    old = Bundle.get(Bundle.name.endswith("OldBundle"))
    forge.set_visibility("platform/ClosedBundle", "private")
    forge.projects["platform/ClosedBundle"].stars = 7
    forge.delete("platform/DeletedBundle")
    forge.rename("platform/OldBundle", "platform/NewBundle")

    hub.run("schedule", "--once")

    assert facts() == {
        "ClosedBundle": ("active", 7, False),
        "DeletedBundle": ("gone", 0, False),
        "NewBundle": ("active", 0, True),
    }
    assert Bundle.get_by_id(old.id).name.endswith("NewBundle")

    forge.token = "another"
    forge.git.private["platform/ClosedBundle"] = "another"
    assert "FORGE_TOKEN" in hub.run("update", "platform/closed-bundle", status=1).stderr
    assert any("FORGE_TOKEN" in problem for problem in hub.json("status", status=1)["problems"])
    assert facts()["ClosedBundle"][0] == "active"


@embedded_only
def test_a_github_organisation_comes_with_its_private_repositories(hub, world, configure):
    configure(github_token=world.token, sources_organisations=f"{world.git.url}/orgs/acme/repositories")
    world.bundle("acme/OpenBundle", facts={"owner_type": "Organization"})
    world.bundle("acme/VaultBundle", facts={"owner_type": "Organization", "private": True})
    world.git.private["acme/VaultBundle"] = world.token

    hub.run("discover", "--source", "organisations")

    assert facts() == {"OpenBundle": ("active", 0, True), "VaultBundle": ("active", 0, False)}
    url = world.git.url.replace("://", "://me:hunter22@")
    note = hub.run("add", f"{url}/acme/OpenBundle").stderr
    assert "git_hosts" in note and "hunter22" not in note
    assert not troubled(Run.number > 0)


@embedded_only
@pytest.mark.parametrize("kind", ["gitlab", "git"])
def test_a_private_bundle_that_its_host_hides_stays_listed(hub, tmp_path, configure, monkeypatch, kind):
    with serve_forge("gitlab", tmp_path / "forge", configure, monkeypatch) as forge:
        hub.write_settings(git_hosts={forge.git.host: {"kind": kind, "token_env": "FORGE_TOKEN"}})
        forge.bundle("platform/VaultBundle")
        hub.run("add", f"{forge.git.url}/platform/VaultBundle")
        forge.delete("platform/VaultBundle")  # A token that has lost access gets the same answers.
        forge.git.fault = (404, {}, b"") if kind == "git" else None

        assert "lost access" in hub.run("update", "platform/vault-bundle", status=1).stderr
    assert Bundle.get().status == "active"


@embedded_only
def test_a_night_whose_token_has_lost_access_turns_nothing_private_gone(hub, world, configure):
    configure(github_token=world.token)
    world.bundle("acme/VaultBundle", facts={"private": True})
    world.git.private["acme/VaultBundle"] = world.token
    hub.worker()
    hub.run("add", "acme/VaultBundle")
    world.github["acme/VaultBundle"].deleted = True
    (world.git.root / "acme/VaultBundle.git").rename(world.git.root / "hidden")

    assert "lost access" in hub.run("update", "--all", status=1).stderr
    assert facts() == {"VaultBundle": ("active", 0, False)}
