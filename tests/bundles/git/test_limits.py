import hashlib
import random
import tracemalloc
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import pytest
from dulwich.object_format import SHA1
from dulwich.objects import Tree
from dulwich.pack import OFS_DELTA, REF_DELTA, create_delta, obj_sha, write_pack_header, write_pack_object
from hypothesis import given, settings
from hypothesis import strategies as st

from bundlehub.bundles.git.packs import Pack
from bundlehub.errors import LimitExceeded, Unavailable
from bundlehub.settings import MB, get_settings
from tests.support.gitcheck import assert_matches_git, cache_files, read_all
from tests.support.repos import git

BLOB = 3


@contextmanager
def within(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * MB
    finally:
        tracemalloc.stop()


def packed(*entries):
    """An entry is a blob's data or (base, delta), the base being an id or the number of an earlier entry."""
    file, offsets = BytesIO(), []
    write_pack_header(file.write, len(entries))
    for entry in entries:
        offsets.append(file.tell())
        if isinstance(entry, bytes):
            write_pack_object(file.write, BLOB, [entry], SHA1)
        elif isinstance(entry[0], bytes):
            write_pack_object(file.write, REF_DELTA, (entry[0], [entry[1]]), SHA1)
        else:
            write_pack_object(file.write, OFS_DELTA, (offsets[-1] - offsets[entry[0]], [entry[1]]), SHA1)
    return file.getvalue() + hashlib.sha1(file.getvalue()).digest()


def indexed(data):
    pack = Pack(Path("test.pack"), BytesIO(data), get_settings().limits)
    pack.build_index()
    return pack


def repeating(times):
    """A delta that copies a base of 64 KB many times."""

    def size(number):
        return bytes([number & 127 | 128]) + size(number >> 7) if number > 127 else bytes([number])

    return size(65536) + size(65536 * times) + b"\x80" * times


def test_too_many_tags_are_refused(anywhere, configure):
    configure(limits_tags=1)
    with pytest.raises(LimitExceeded, match="limits.tags"):
        anywhere.fetch()


def test_a_large_pack_is_refused(remote, bundle, server, configure):
    configure(limits_pack_mb=0.1)
    bundle.commit({"README.md": random.Random(1).randbytes(300_000)})
    with pytest.raises(LimitExceeded, match="limits.pack_mb"):
        remote.fetch()
    assert not cache_files("*.tmp")


@pytest.mark.parametrize("size", [3 * MB, 24 * MB])
def test_a_large_file_fails_only_what_reads_it(anywhere, bundle, server, size):
    bundle.tag("huge", bundle.commit({"composer.json": b" " * size + b"{}"}))
    bundle.commit({"composer.json": "{}", "large.bin": bytes(size)})
    with within(12):
        refs, _, history = read_all(anywhere)
        with pytest.raises(LimitExceeded, match="large.bin is larger than 2 MB"):
            anywhere.read_file(refs.head, "large.bin")
    assert [tag.name for tag in history.tags if not tag.manifest] == ["huge"]

    head = bundle.commit({"README.md": bytes(size)})
    bundle.git("repack", "-adq")
    assert anywhere.fetch().head == head
    server.reset_counts()
    with within(12), pytest.raises(LimitExceeded, match="README.md"):
        anywhere.contents(head)
    assert not server.requests


def test_a_large_file_is_checked_out_within_memory(anywhere, bundle):
    head = bundle.commit({"large.bin": bytes(24 * MB) + b"end"})
    for _ in ("loose", "packed"):
        with within(8), anywhere.checkout(head) as folder:
            written = (folder / "large.bin").stat().st_size, git(folder, "hash-object", "large.bin")
        assert written == (24 * MB + 3, bundle.git("rev-parse", "HEAD:large.bin"))
        bundle.git("repack", "-adq")


def test_large_files_that_are_alike_are_checked_out(remote, bundle):
    head = bundle.commit({"a.bin": bytes(9 * MB) + b"a", "b.bin": bytes(9 * MB) + b"b"})
    with remote.checkout(head) as folder:
        assert [(folder / name).read_bytes()[-2:] for name in ("a.bin", "b.bin")] == [b"\0a", b"\0b"]


def test_folders_that_multiply_cannot_be_listed_or_checked_out(remote, bundle):
    sha = bundle.git("rev-parse", "HEAD:src").encode()
    for _ in range(12):
        tree = Tree()
        for name in range(10):
            tree.add(b"%d" % name, 0o40000, sha)
        sha = bundle.add(tree).encode()
    identity = ("-c", "user.name=Example", "-c", "user.email=e@example.org")
    head = bundle.git(*identity, "commit-tree", "-m", "Multiply", sha)
    bundle.set_ref("refs/heads/main", head)
    with pytest.raises(LimitExceeded, match="files to list"):
        remote.list_files(head)
    with pytest.raises(LimitExceeded, match="limits.checkout_mb"), remote.checkout(head):
        pass


def test_a_raised_file_limit_takes_effect(remote, bundle, configure):
    bundle.commit({"README.md": b"x" * 9 * MB})
    with pytest.raises(LimitExceeded):
        read_all(remote)
    configure(limits_file_mb=10)
    assert_matches_git(remote, bundle)


def test_a_delta_bomb_is_passed_over():
    data = packed(bytes(65536), (0, repeating(60_000)), (1, repeating(1)), b"after")
    with within(2):
        pack = indexed(data)
    assert (pack.skipped, pack.read(obj_sha(BLOB, b"after"))) == (2, (BLOB, b"after"))


def test_many_large_deltas_are_refused_within_memory(configure):
    configure(limits_pack_mb=10)
    data = packed(bytes(65536), *[(0, repeating(100))] * 1000)
    with within(40), pytest.raises(LimitExceeded, match="unpacks"):
        indexed(data)


def test_too_many_objects_are_refused_from_the_header():
    with pytest.raises(LimitExceeded, match="objects"):
        indexed(b"PACK\0\0\0\2\xff\xff\xff\xff")


def test_a_delta_may_come_before_its_base():
    base, target = b"some text " * 20, b"some text " * 20 + b"and more"
    delta = (obj_sha(BLOB, base), b"".join(create_delta(base, target)))
    assert indexed(packed(delta, base)).read(obj_sha(BLOB, target)) == (BLOB, target)
    with pytest.raises(Unavailable):
        indexed(packed(delta))


@settings(max_examples=400)
@given(st.binary(max_size=12), st.integers(0, 70), st.binary(max_size=12))
def test_a_mangled_pack_is_refused_or_read_right(delta, place, junk):
    data = packed(b"0123456789", (0, b"\x0a" + delta))
    try:
        pack = indexed(data[:place] + junk + data[place + len(junk) :])
    except (Unavailable, LimitExceeded):
        return
    assert all(obj_sha(*pack.read(sha)) == sha for sha in pack.offsets)
