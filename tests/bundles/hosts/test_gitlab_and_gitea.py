from dataclasses import replace
from pathlib import Path

import pytest

from bundlehub.bundles.hosts.registry import find_host
from bundlehub.errors import AccessDenied, BadToken, SettingsError, Throttled, Unavailable
from bundlehub.redaction import redact
from bundlehub.settings import get_settings
from tests.support.forges import TOKEN, serve_forge
from tests.support.gitcheck import Repository, assert_matches_git
from tests.support.gitserver import GitServer


@pytest.fixture(params=["gitlab", "gitea"])
def forge(request, tmp_path, configure, monkeypatch):
    with serve_forge(request.param, tmp_path / "forge", configure, monkeypatch) as forge:
        yield forge


def client(forge):
    return replace(find_host(forge.git.url, get_settings()), uses_database=False)


def with_hosts(configure, text):
    Path("bundlehub.yml").write_text(f"git_hosts: {text}")
    configure()
    return get_settings()


@pytest.mark.parametrize("visibility", ["public", "internal", "private"])
def test_a_repository_is_described(forge, visibility):
    forge.add("platform/a", description="Menüs", stars=4, archived=True, visibility=visibility)
    facts = client(forge).repository("platform/a")
    assert (facts.name, facts.description, facts.stars, facts.archived) == ("platform/a", "Menüs", 4, True)
    assert facts.private == (visibility != "public")
    assert client(forge).repository("platform/b") is None


def test_an_organisation_is_read_to_its_end_on_a_host_with_small_pages(forge):
    forge.largest_page = 2
    paths = [forge.add(f"platform/b{number}").path for number in range(5)]
    forge.add("other/lent", shared_with="platform")
    if forge.kind == "gitlab":
        paths.append(forge.add("platform/sub/group/deep").path)
    assert list(client(forge).organisation("platform")) == paths
    with pytest.raises(SettingsError, match="has no 'nobody'"):
        list(client(forge).organisation("nobody"))


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_a_project_that_awaits_deletion_is_neither_listed_nor_followed_to_its_temporary_name(forge):
    forge.largest_page = 1  # A page that holds only such a project must not end the listing.
    forge.bundle("platform/OldBundle")
    forge.schedule_deletion("platform/OldBundle")
    forge.add("platform/not-renamed", marked_for_deletion_on="2026-01-05")
    forge.add("platform/team-deletion_scheduled-7/in-a-deleted-group")
    forge.add("platform/kept")

    assert list(client(forge).organisation("platform")) == ["platform/kept"]
    assert client(forge).repository("platform/OldBundle") is None


@pytest.mark.parametrize(
    ("fault", "error"),
    [({"token": "another"}, BadToken), ({"scoped": False}, BadToken)]
    + [({"down": status}, Unavailable) for status in (404, 500, 503)]
    + [({"down": 429}, Throttled)],
)
def test_no_fault_reads_as_gone(forge, fault, error):
    forge.add("platform/a")
    vars(forge).update(fault)
    with pytest.raises(error, match="FORGE_TOKEN" if error is BadToken else forge.git.host):
        client(forge).repository("platform/a")


def test_a_process_without_the_token_asks_nothing(forge, configure, monkeypatch):
    monkeypatch.delenv("FORGE_TOKEN")
    configure()
    for ask in (lambda: client(forge).repository("a/b"), Repository(f"{forge.git.url}/a/b", True).fetch):
        with pytest.raises(AccessDenied, match="FORGE_TOKEN"):
            ask()
    assert forge.git.connections == 0


def test_the_token_goes_to_its_host_alone(forge):
    bundle = forge.bundle("platform/FooBundle")
    assert_matches_git(Repository(f"{forge.git.url}/platform/FooBundle.git", trusted=False), bundle)
    with GitServer(forge.git.root) as other:
        forge.git.redirects["platform/Moved"] = f"{other.url}/platform/FooBundle.git"
        for url in (f"{forge.git.url}/platform/Moved.git", f"{other.url}/platform/FooBundle.git"):
            assert_matches_git(Repository(url, trusted=True), bundle)
    assert {request.token for request in other.requests} == {None}
    assert redact(f"it said {TOKEN}") == "it said ***"


@pytest.mark.parametrize(
    ("key", "url", "gets_token"),
    [
        ("Git.Example.org", "https://git.example.org/a/b.git", True),
        ("git.example.org", "http://git.example.org/a/b.git", False),
        ("http://git.example.org/", "http://git.example.org/a/b.git", True),
        ("git.example.org", "https://git.example.org:8443/a/b.git", False),
        ("git.example.org", "https://git.example.org.example.com/a/b.git", False),
        ("example.org/git", "https://example.org/git/a/b.git", True),
        ("example.org/git", "https://example.org/github/a/b.git", False),
    ],
)
def test_which_addresses_get_a_token(configure, key, url, gets_token):
    host = find_host(url, with_hosts(configure, f'{{"{key}": {{kind: GitLab, token: secret}}}}'))
    assert bool(host and host.holds(url)) == gets_token


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{a.example: {kind: svn}}", "svn"),
        ("{a.example: {tokn_env: A}}", "tokn_env"),
        ("{a.example: {token_env: glpat-secret}}", "variable's name"),
        ('{"https://me:glpat-secret@a.example": {kind: git}}', "no credentials"),
    ],
)
def test_a_wrong_entry_is_named(configure, text, cause):
    with pytest.raises(SettingsError, match=cause) as caught:
        with_hosts(configure, text)
    assert "glpat" not in str(caught.value)


def test_hosts_that_share_a_name_are_told_apart_by_their_paths(configure):
    settings = with_hosts(configure, "{a.test: {}, a.test/lab: {kind: gitlab}, b.test/tea: {kind: gitea}}")
    urls = ["https://a.test", "https://a.test/lab", "https://b.test/tea"]
    assert [find_host(f"{url}/acme/x.git", settings).url for url in urls] == urls
    assert find_host("https://b.test/team/x.git", settings) is None
    assert find_host("git@b.test:acme/x.git", settings).url == urls[2]
