import socket

import pytest

from bundlehub.errors import AccessDenied, BadReference, BadToken, RepositoryNotFound, Throttled, Unavailable
from bundlehub.settings import get_settings
from tests.support.gitcheck import Repository, assert_matches_git, cache_files
from tests.support.gitserver import GitServer

TOKEN = "example-token-123"
GIT_REPLY = {"Content-Type": "application/x-git-upload-pack-result"}


@pytest.fixture
def elsewhere(root):
    with GitServer(root) as server:
        yield server


def test_the_token_opens_a_private_repository_and_is_not_stored(remote, bundle, server, configure):
    server.private["acme/FooBundle"] = TOKEN
    with pytest.raises(AccessDenied):
        remote.fetch()
    configure(github_url=server.url, github_token=TOKEN)
    assert_matches_git(remote, bundle)
    assert not any(TOKEN.encode() in path.read_bytes() for path in cache_files())
    assert (get_settings().home / "git").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("github", ["{elsewhere}", "{server}/acm", "{server}/other"])
def test_the_token_goes_only_under_the_github_url(remote, bundle, server, elsewhere, configure, github):
    configure(github_url=github.format(server=server.url, elsewhere=elsewhere.url), github_token=TOKEN)
    remote.fetch()
    assert {request.token for request in server.requests} == {None}


def test_the_token_follows_a_rename_but_not_to_another_origin(bundle, server, elsewhere, configure):
    configure(github_url=server.url, github_token=TOKEN)
    server.redirects = {"acme/Old": "acme/FooBundle", "acme/Moved": f"{elsewhere.url}/acme/FooBundle.git"}
    server.private["acme/FooBundle"] = TOKEN
    for name in server.redirects:
        assert_matches_git(Repository(f"{server.url}/{name}.git", trusted=True), bundle)
    assert {request.token for request in elsewhere.requests} == {None}


def test_a_bad_token_hides_no_public_repository_and_loses_no_private_one(remote, bundle, server, configure):
    configure(github_url=server.url, github_token=TOKEN)
    server.fault = lambda request: (401, {}, b"Invalid username or token.") if request.token else None
    assert_matches_git(remote, bundle)
    server.private["acme/FooBundle"] = "another"
    with pytest.raises(BadToken):
        remote.fetch()


def test_a_policy_on_tokens_hides_no_public_repository_and_loses_no_private_one(
    remote, bundle, server, configure
):
    configure(github_url=server.url, github_token=TOKEN)
    server.fault = "token_policy"
    assert_matches_git(remote, bundle)
    server.private["acme/FooBundle"] = TOKEN
    with pytest.raises(AccessDenied, match="IP allow list"):
        remote.fetch()


@pytest.mark.parametrize("throttle", ["throttle_401", "throttle_err"])
def test_githubs_throttle_asks_for_a_pause_and_is_not_remembered(remote, bundle, server, configure, throttle):
    configure(github_url=server.url)
    for _ in ("first visit", "later visit"):
        bundle.commit({"README.md": bundle.head})
        server.fault = throttle
        with pytest.raises(Throttled):
            remote.fetch()
        server.fault = None
        assert_matches_git(remote, bundle)
    assert all(b"filter " in request.body for request in server.requests if b"want " in request.body)


def test_only_what_a_stranger_may_read_is_open(remote, bundle, server, configure):
    configure(github_url=server.url, github_token=TOKEN)
    assert remote.is_open()
    server.private["acme/FooBundle"] = TOKEN
    assert not remote.is_open()
    assert [request.token for request in server.requests] == [None, None]


def test_an_untrusted_address_reaches_only_allowed_hosts(bundle, server, elsewhere, configure):
    configure(allowed_hosts=server.host)
    target = f"{elsewhere.url}/acme/FooBundle.git"
    server.redirects = {
        "acme/Away": target,
        "acme/Disguised": f"http://{server.host}@{elsewhere.host}/acme/FooBundle.git",
        "acme/Slanted": f"http://{elsewhere.host}\\@{server.host}/acme/FooBundle.git",
        "acme/File": f"file://{bundle.path}",
    }
    redirected = [f"{server.url}/{name}.git" for name in server.redirects]
    for url in (target, str(bundle.path), f"git://{elsewhere.host}/acme/FooBundle.git", *redirected):
        with pytest.raises(BadReference):
            Repository(url, trusted=False).fetch()
    assert elsewhere.connections == 0
    assert_matches_git(Repository(f"{server.url}/acme/FooBundle.git", trusted=False), bundle)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        *(((status, {}, b"No"), RepositoryNotFound) for status in (404, 410, 451)),
        ((401, {}, b"No"), AccessDenied),
        ((403, {}, b"Blocked by the firewall"), AccessDenied),
        ((403, {"Retry-After": "60"}, b""), Throttled),
        ((403, {}, b"You have exceeded a secondary rate limit"), Throttled),
        ((429, {}, b""), Throttled),
        ((500, {}, b""), Unavailable),
        ((302, {"Location": "/again"}, b""), Unavailable),
        ((200, GIT_REPLY, b""), Unavailable),
        ((200, GIT_REPLY, b"nonsense"), Unavailable),
        ((200, GIT_REPLY, b"000cnonsense0000"), Unavailable),
        *((fault, Unavailable) for fault in ("down", "reset", "hang", "half_pack", "html")),
    ],
)
def test_a_fault_gets_its_error_and_leaves_no_trace(remote, bundle, server, configure, fault, error):
    for _ in ("first visit", "later visit"):
        configure(limits_network_seconds=0.2 if fault == "hang" else 20)
        server.fault = fault
        with pytest.raises(error):
            remote.fetch()
        assert not cache_files("*.tmp")
        configure(limits_network_seconds=20)
        server.fault = None
        assert_matches_git(remote, bundle)
        bundle.commit({"README.md": "New"})


def test_a_refused_connection_is_unavailable():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for scheme in ("http", "git"):
            with pytest.raises(Unavailable, match="refused"):
                Repository(f"{scheme}://127.0.0.1:{closed.getsockname()[1]}/a/b.git", trusted=True).fetch()


def test_a_dropped_idle_connection_goes_unnoticed(remote, bundle, server):
    refs = remote.fetch()
    faults = iter(["reset"])
    server.fault = lambda _: next(faults, None)
    assert remote.fetch() == refs


def test_a_proxy_is_used(server, elsewhere, monkeypatch):
    monkeypatch.setenv("http_proxy", elsewhere.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    with pytest.raises(AccessDenied):
        Repository(f"{server.url}/acme/Nope.git", trusted=True).fetch()
    assert elsewhere.requests[0].path.startswith(server.url)
    assert not server.requests


def test_an_application_shares_the_port(remote, bundle, server):
    def app(environ, start_response):
        start_response("429 Too Many Requests", [])
        return [environ["PATH_INFO"].encode()]

    server.mount("/acme", app)
    with pytest.raises(Throttled, match="429"):
        remote.fetch()


def test_a_passing_complaint_does_not_end_partial_fetches(remote, bundle, server):
    faults = iter([(200, GIT_REPLY, b"0013ERR out of disk")])
    server.fault = lambda request: next(faults, None) if b"want " in request.body else None
    assert_matches_git(remote, bundle)
    bundle.commit({"README.md": "New"})
    server.reset_counts()
    assert_matches_git(remote, bundle)
    assert {b"filter " in request.body for request in server.requests if b"want " in request.body} == {True}
