import gc
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bundlehub.bundles.git import cache, history, trim_cache
from bundlehub.bundles.git.cache_entry import MAX_PACKS
from bundlehub.bundles.git.packs import Pack
from bundlehub.errors import Unavailable
from bundlehub.settings import MB, get_settings
from tests.support.gitcheck import Repository, assert_matches_git, cache_files, read_all
from tests.support.repos import git, make_bundle

FETCH = (
    "import sys, bundlehub.bundles.git as git, bundlehub.settings as settings; "
    "print(git.Repository(sys.argv[1], True, settings.get_settings()).fetch().head)"
)


def flip(path):
    data = bytearray(path.read_bytes() or b"0")
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)


DAMAGES = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "flipped": flip,
    "overwritten": lambda path: path.write_bytes(random.Random(1).randbytes(path.stat().st_size)),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_cache_heals(remote, bundle, damage):
    expected = read_all(remote)
    for pattern in ("*.pack", "*.idx", "notes", "*"):
        for path in cache_files(pattern):
            DAMAGES[damage](path)
        assert read_all(remote) == expected


def test_the_cache_may_be_deleted_during_a_fetch(remote, bundle, server):
    server.fault = lambda _: (
        shutil.rmtree(cache.cache_folder(get_settings())) if len(server.requests) == 4 else None
    )
    assert_matches_git(remote, bundle)


def test_threads_and_processes_share_one_fetch(remote, bundle, server):
    children = [
        subprocess.Popen([sys.executable, "-c", FETCH, remote.url], stdout=subprocess.PIPE) for _ in "ab"
    ]
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(read_all, [remote] * 8))
    assert all(result == results[0] for result in results)
    assert {child.communicate()[0].decode().strip() for child in children} == {bundle.head}
    assert sum(b"command=fetch" in request.body for request in server.requests) == 3


@pytest.mark.parametrize("moment", [3, 4, 5])
def test_a_killed_fetch_is_finished_by_the_next(remote, bundle, server, moment):
    server.fault = lambda _: child.kill() if len(server.requests) == moment else None
    child = subprocess.Popen([sys.executable, "-c", FETCH, remote.url])
    assert child.wait() == -9
    assert cache_files("*.tmp")
    assert_matches_git(remote, bundle)
    assert not cache_files("*.tmp")


def test_a_time_limit_passes_through_and_frees_the_entry(remote, bundle, monkeypatch):
    class TimeIsUp(BaseException):
        pass

    def interrupt(_):
        raise TimeIsUp

    with monkeypatch.context() as patch, pytest.raises(TimeIsUp):
        patch.setattr(Pack, "build_index", interrupt)
        remote.fetch()
    assert not cache_files("*.tmp")
    assert cache.remove(cache.entry_for(remote.url, get_settings()), wait=0)


def test_a_disk_that_takes_no_more_is_unavailable(remote, bundle):
    bundle.commit({"README.md": random.Random(1).randbytes(100_000).hex()})
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); "
    child = subprocess.run([sys.executable, "-Bc", limit + FETCH, remote.url], capture_output=True, text=True)
    assert f"{Unavailable.__name__}: cannot use the disk" in child.stderr
    assert not cache_files("*.tmp")
    assert_matches_git(remote, bundle)


@pytest.mark.thorough
@pytest.mark.parametrize("filters", [True, False])
def test_nightly_force_pushes_do_not_pile_up(remote, bundle, server, filters):
    server.filters, dice = filters, random.Random(1)
    for _ in range(30):
        bundle.force_push({"README.md": dice.randbytes(20_000).hex()})
        remote.fetch()
        assert len(cache_files("*.pack")) <= MAX_PACKS
        assert sum(path.stat().st_size for path in cache_files()) < (MAX_PACKS + 2) * 25_000
    server.reset_counts()
    assert_matches_git(remote, bundle)
    assert len(server.requests) == (1 if filters else 2)


def test_reading_many_files_keeps_packs_few(remote, bundle, server):
    files = {f"file{number}": f"text {number}".encode() for number in range(40)}
    head = bundle.commit(files)
    for _ in ("fetched", "cached"):
        server.reset_counts()
        assert {path: remote.read_file(head, path) for path in files} == files
    assert len(cache_files("*.pack")) <= 2 * MAX_PACKS + 1
    assert not server.requests


def test_no_file_stays_open(anywhere, server):
    def open_files():
        return [name for name in os.listdir("/dev/fd") if os.path.isfile(f"/dev/fd/{name}")]

    gc.collect()
    before = open_files()
    read_all(anywhere)
    assert open_files() == before


@pytest.fixture
def three(root, server):
    """Entries of about 0.25 MB, the least recently used first."""
    repositories = []
    for number in range(3):
        make_bundle(
            root, f"acme/Bundle{number}", files={"README.md": random.Random(number).randbytes(220_000)}
        )
        repositories.append(Repository(f"{server.url}/acme/Bundle{number}.git", trusted=True))
        repositories[-1].fetch()
        os.utime(cache.entry_for(repositories[-1].url, get_settings()), (number, number))
    return repositories


def kept(repositories):
    return [cache.entry_for(repository.url, get_settings()).exists() for repository in repositories]


def test_trimming_evicts_the_least_recently_used(three, configure):
    trim_cache(get_settings())
    assert kept(three) == [True, True, True]
    three[0].fetch()
    configure(limits_cache_mb=0.6)
    trim_cache(get_settings())
    assert kept(three) == [True, False, True]
    three[1].fetch()
    trim_cache(get_settings())
    assert kept(three) == [True, True, False]


def test_trimming_spares_an_entry_in_use(three, server, configure):
    configure(limits_cache_mb=1 / MB)
    server.fault = lambda _: trim_cache(get_settings())
    three[0].fetch()
    assert kept(three) == [True, False, False]


def test_a_cache_within_its_limit_is_not_walked_again(three, monkeypatch):
    trim_cache(get_settings())
    monkeypatch.setattr(cache, "_measure", lambda _: pytest.fail("walked"))
    trim_cache(get_settings())
    three[0].forget()
    assert kept(three) == [False, True, True]


def test_a_tag_is_followed_only_once(remote, bundle, monkeypatch):
    expected = read_all(remote)
    with monkeypatch.context() as patch:
        patch.setattr(history, "_step", lambda *_: pytest.fail("followed again"))
        assert read_all(remote) == expected
    name = next(iter(remote.fetch().tags))
    bundle.commit({"composer.json": '{"require": {"php": "^9.9"}}'})
    git(bundle.path, "tag", "--force", name)
    assert {tag.name: tag.manifest.php for tag in remote.history(remote.fetch()).tags}[name] == "^9.9"
