import os
import random
import shutil
import socket
import subprocess
import threading

import pytest
from dulwich.repo import Repo
from dulwich.server import DictBackend, TCPGitServer

from bundlehub.bundles.git import StaleRefs
from bundlehub.bundles.git.builder import Symlink
from bundlehub.errors import AccessDenied, BadInput, EmptyRepository, RepositoryNotFound, Unavailable
from tests.support.gitcheck import Repository, assert_matches_git, read_all
from tests.support.repos import GIT_ENV, days_ago, git, make_repo

NOISE = random.Random(1).randbytes(300_000)


def test_every_kind_of_change_is_followed(anywhere, bundle):
    first = bundle.git("rev-parse", "v1.0.0")
    changes = [
        lambda: None,
        lambda: bundle.commit({"README.md": "New"}),
        lambda: bundle.tag("v2.0.0", annotated=True),
        lambda: bundle.force_push({"README.md": "Rewritten"}),
        lambda: bundle.tag("v1.1.0", first),
        lambda: bundle.delete_tag("v1.0.0"),
        lambda: bundle.tag("v0.9.1", bundle.commit({"a": "b"}, branch="old", parents=[first])),
        lambda: bundle.set_default_branch("old"),
        lambda: bundle.commit({"README": "From nothing"}, parents=[]),
    ]
    for change in changes:
        change()
        assert_matches_git(anywhere, bundle)


def test_any_method_works_on_an_empty_cache(anywhere, bundle):
    refs, contents, history = read_all(anywhere)
    for read, expected in [
        (lambda: anywhere.contents(refs.head), contents),
        (lambda: anywhere.history(refs), history),
        (lambda: anywhere.read_file(refs.head, "README.md"), contents.readme),
        (lambda: anywhere.list_files(refs.head), ["README.md", "composer.json", "src/FooBundle.php"]),
    ]:
        anywhere.forget()
        assert read() == expected


def test_files_are_read_and_listed(anywhere, bundle):
    head = bundle.commit({"a/b/c/é.txt": "deep", "a/x": "", "link": Symlink("a/b"), "out": Symlink("../x")})
    assert anywhere.read_file(head, "link/c/é.txt") == b"deep"
    assert anywhere.read_file(head, "/a/x") == b""
    assert [anywhere.read_file(head, path) for path in ("a", "a/x/y", "nope", "out", "../a/x")] == [None] * 5
    assert anywhere.list_files(head, "a/") == ["a/b/c/é.txt", "a/x"]
    assert anywhere.list_files(head, "nope") == []


def test_a_force_push_between_stages_is_stale(anywhere, bundle):
    refs = anywhere.fetch()
    anywhere.forget()
    bundle.force_push()
    bundle.git("prune", "--expire=now")
    for read in (lambda: anywhere.contents(refs.head), lambda: anywhere.history(refs)):
        with pytest.raises(StaleRefs):
            read()
    assert_matches_git(anywhere, bundle)


def test_a_shallow_repository_ends_where_it_is_cut(anywhere, bundle):
    for _ in range(3):
        cut = bundle.commit({})
    lost = bundle.git("rev-parse", "HEAD^")
    bundle.commit({})
    (bundle.path / "shallow").write_text(f"{cut}\n")
    (bundle.path / "objects" / lost[:2] / lost[2:]).unlink()
    assert_matches_git(anywhere, bundle)


def test_an_empty_repository_says_so(anywhere, bundle, root):
    bundle.set_default_branch("unborn")
    with pytest.raises(EmptyRepository):
        anywhere.fetch()
    shutil.rmtree(bundle.path)
    make_repo(root, "acme/FooBundle")
    with pytest.raises(EmptyRepository):
        anywhere.fetch()


def test_a_deleted_repository_is_not_found(anywhere, bundle, server):
    anywhere.fetch()
    shutil.rmtree(bundle.path)
    # The stand-in asks for a password then, as GitHub and GitLab do, and that proves nothing.
    with pytest.raises(AccessDenied if anywhere.url.startswith("http") else RepositoryNotFound):
        anywhere.fetch()


def test_requests_are_few_and_share_a_connection(remote, bundle, server):
    counts = []
    for change in (lambda: None, lambda: None, lambda: bundle.tag("v2", bundle.commit({"README.md": "New"}))):
        change()
        before = len(server.requests)
        read_all(remote)
        counts.append(len(server.requests) - before)
    assert (counts, server.connections) == ([5, 1, 4], 1)


def test_only_what_is_read_is_fetched(remote, bundle, server):
    for number in range(200):
        bundle.commit({}, NOISE[number * 500 :][:500].hex(), date=days_ago(900 - number))
    bundle.commit({"large.bin": NOISE}, date=days_ago(400))
    read_all(remote)
    assert server.bytes_sent < 40_000


@pytest.mark.parametrize(("filters", "protocol"), [(True, 2), (False, 2), (False, 0)])
def test_only_what_is_new_is_fetched_and_never_a_pull_request(remote, bundle, server, filters, protocol):
    server.filters, server.protocol = filters, protocol
    bundle.set_ref("refs/pull/1/head", bundle.commit({"large.bin": NOISE}, branch="other"))
    bundle.commit({"README.md": NOISE[:20_000].hex()})
    read_all(remote)
    assert 20_000 < server.bytes_sent < 40_000
    server.reset_counts()
    bundle.commit({"a": "b"})
    assert_matches_git(remote, bundle)
    assert server.bytes_sent < 3000


@pytest.mark.parametrize("change", [{"filters": False}, {"protocol": 0}])
def test_a_server_may_lose_an_ability(remote, bundle, server, change):
    remote.fetch()
    vars(server).update(change)
    bundle.commit({"README.md": "New"})
    assert_matches_git(remote, bundle)


def test_a_checkout_is_read_and_not_written_to(bundle, tmp_path):
    git(tmp_path, "clone", "--no-local", bundle.path, "work")
    state = {path: path.stat().st_mtime_ns for path in (tmp_path / "work").rglob("*")}
    assert_matches_git(Repository(str(tmp_path / "work"), trusted=True), bundle)
    assert state == {path: path.stat().st_mtime_ns for path in (tmp_path / "work").rglob("*")}


def test_sha256_is_read_from_a_path_and_refused_from_a_server(remote, root):
    git(".", "init", "--object-format=sha256", path := root / "acme/FooBundle")
    (path / "README").write_text("Hello")
    git(path, "add", ".")
    git(path, "-c", "user.name=Example", "-c", "user.email=e@example.org", "commit", "-m", "Start")
    assert read_all(Repository(str(path), trusted=True))[1].readme == b"Hello"
    with Repository(str(path), trusted=True).checkout(git(path, "rev-parse", "HEAD")) as folder:
        assert (folder / "README").read_text() == "Hello"
    with pytest.raises(BadInput, match="SHA-256"):
        remote.fetch()


@pytest.fixture
def fake_ssh(tmp_path, monkeypatch):
    """Puts a script in the place of ssh."""

    def install(script):
        (tmp_path / "ssh").write_text(f"#!/bin/sh\nfor command; do :; done\n{script}\n")
        (tmp_path / "ssh").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return install


@pytest.mark.parametrize("version", [0, 2])
@pytest.mark.parametrize("url", ["git@127.0.0.1:{}", "ssh://git@127.0.0.1:2222{}"])
def test_ssh(bundle, fake_ssh, url, version):
    bundle.git("config", "uploadpack.allowFilter", "true")
    fake_ssh(f'GIT_PROTOCOL=version={version} exec sh -c "$command"')
    for _ in range(2):
        bundle.commit({"README.md": bundle.head})
        assert_matches_git(Repository(url.format(bundle.path), trusted=True), bundle)
    with Repository(url.format(bundle.path), trusted=True).checkout(bundle.head) as folder:
        assert (folder / "README.md").read_text() == bundle.git("show", "HEAD:README.md")
    with pytest.raises(RepositoryNotFound):
        Repository(url.format("/no/such'; repository"), trusted=True).fetch()


def test_a_checkout_over_ssh_brings_no_history(bundle, fake_ssh, configure):
    configure(limits_pack_mb=0.1)
    fake_ssh('exec sh -c "$command"')
    bundle.commit({"large.bin": NOISE})
    bundle.tag("v2", tagged := bundle.commit({"large.bin": "small"}), annotated=True)
    bundle.commit({"large.bin": None})
    with Repository(f"git@127.0.0.1:{bundle.path}", trusted=True).checkout(tagged) as folder:
        assert (folder / "large.bin").read_text() == "small"


@pytest.mark.parametrize(
    ("script", "reason"), [("exec sleep 60", "timed out"), ("echo Connection refused >&2", "refused")]
)
def test_a_failing_ssh_is_unavailable(fake_ssh, configure, script, reason):
    configure(limits_network_seconds=0.5)
    fake_ssh(script)
    with pytest.raises(Unavailable, match=reason):
        Repository("git@127.0.0.1:acme/foo", trusted=True).fetch()


@pytest.mark.parametrize(
    "words", ["git@host: Permission denied (publickey).", "Host key verification failed."]
)
def test_an_ssh_that_cannot_log_in_is_denied(fake_ssh, words):
    fake_ssh(f"echo '{words}' >&2; exit 255")
    with pytest.raises(AccessDenied, match="publickey|Host key"):
        Repository("git@127.0.0.1:acme/foo", trusted=True).fetch()


def test_git_daemon(bundle, root):
    def serve():
        for _ in range(3):
            with listener.accept()[0] as client:
                command = ["git", "daemon", "--inetd", "--export-all", f"--base-path={root}"]
                subprocess.run([*command, "--log-destination=none"], stdin=client, stdout=client, env=GIT_ENV)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        base = f"git://127.0.0.1:{listener.getsockname()[1]}"
        assert_matches_git(Repository(f"{base}/acme/FooBundle.git", trusted=True), bundle)
        with pytest.raises(RepositoryNotFound):
            Repository(f"{base}/acme/Nope.git", trusted=True).fetch()


def test_a_server_that_insists_on_thin_packs(bundle):
    with Repo(bundle.path) as served, TCPGitServer(DictBackend({b"/": served}), "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            for _ in range(2):
                bundle.commit({"README.md": bundle.head})
                repository = Repository(f"git://127.0.0.1:{server.server_address[1]}/", True)
                assert_matches_git(repository, bundle)
            with repository.checkout(bundle.head) as folder:
                assert (folder / "src/FooBundle.php").exists()
        finally:
            server.shutdown()
