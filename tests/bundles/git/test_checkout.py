import os
import random

import pytest
from dulwich.objects import Blob, ShaFile, Tree

from bundlehub.bundles.git import StaleRefs, trim_cache
from bundlehub.bundles.git.builder import Symlink
from bundlehub.errors import BadInput, BadReference, LimitExceeded, Unavailable
from bundlehub.settings import get_settings
from tests.support.gitcheck import Repository, cache_files

FILE, PROGRAM, LINK, FOLDER, SUBMODULE = 0o100644, 0o100755, 0o120000, 0o40000, 0o160000
NOISE = random.Random(1).randbytes(100_000)

USUAL = ["README.md", "composer.json", "src", "src/FooBundle.php"]


@pytest.fixture
def local(bundle):
    return Repository(str(bundle.path), trusted=True)


def tree_of(bundle, entries):
    """Entries are (name, mode, bytes or more entries). They are stored as given, as git never would."""
    data = b""
    for name, mode, content in entries:
        sha = tree_of(bundle, content) if mode == FOLDER else bundle.add(Blob.from_string(content))
        data += b"%o %b\0%b" % (mode, name, bytes.fromhex(sha))
    return bundle.add(ShaFile.from_raw_string(Tree.type_num, data))


def commit_of(bundle, *entries):
    identity = ("-c", "user.name=Example", "-c", "user.email=e@example.org")
    return bundle.git(*identity, "commit-tree", "-m", "By hand", tree_of(bundle, entries))


def left_behind():
    return os.listdir(get_settings().home / "git/checkouts")


def assert_refused(repository, commit, error, match=None, folder=""):
    with pytest.raises(error, match=match), repository.checkout(commit, folder):
        pass
    assert not left_behind()


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def tag_off_the_branch(bundle, annotated=True):
    commit = bundle.commit({"src/Old.php": f"annotated: {annotated}"}, branch=f"old-{annotated}")
    bundle.tag(f"v0-{annotated}", commit, annotated=annotated)
    (bundle.path / f"refs/heads/old-{annotated}").unlink()
    return commit


def test_the_head_and_any_tag_are_checked_out(anywhere, bundle):
    with anywhere.checkout(bundle.commit({"docs/index.md": Symlink("../README.md")})) as folder:
        assert names_in(folder) == sorted([*USUAL, "docs", "docs/index.md"])
        assert (folder / "docs/index.md").read_text().startswith("# FooBundle")
    assert not left_behind()
    for annotated in (True, False):
        with anywhere.checkout(tag_off_the_branch(bundle, annotated), "src") as folder:
            assert names_in(folder) == ["FooBundle.php", "Old.php"]
            assert (folder / "Old.php").read_text() == f"annotated: {annotated}"


@pytest.mark.parametrize("annotated", [True, False])
def test_files_are_read_and_listed_at_any_tag(anywhere, bundle, annotated):
    commit = tag_off_the_branch(bundle, annotated)
    for prepare in (anywhere.forget, anywhere.fetch):
        anywhere.forget()
        prepare()
        assert anywhere.read_file(commit, "src/Old.php") == f"annotated: {annotated}".encode()
        assert anywhere.list_files(commit, "src") == ["src/FooBundle.php", "src/Old.php"]


@pytest.mark.parametrize("folder", ["", "src"])
@pytest.mark.parametrize(("filters", "protocol"), [(True, 2), (False, 2), (False, 0)])
def test_a_cold_checkout_takes_three_requests_and_no_history(
    remote, bundle, server, filters, protocol, folder
):
    server.filters, server.protocol = filters, protocol
    bundle.commit({"large.bin": NOISE})
    bundle.commit({"large.bin": None} | {f"src/{number}/a.php": str(number) for number in range(20)})
    with remote.checkout(tag_off_the_branch(bundle), folder) as files:
        assert len(list(files.rglob("*.php"))) == 22
    assert len(server.requests) <= 3
    assert server.bytes_sent < 10_000


def test_only_the_folder_is_fetched_from_a_server_that_filters(remote, bundle, server):
    with remote.checkout(bundle.commit({"large.bin": NOISE}), "src/") as folder:
        assert names_in(folder) == ["FooBundle.php"]
    assert server.bytes_sent < 10_000


def test_a_commit_that_the_branch_has_left_behind_is_checked_out(anywhere, bundle, server):
    old = bundle.commit({"a": "old"})
    bundle.commit({"a": "new"})
    if server.fault:  # This server sends only tips, so the stage must start again from the new head.
        assert_refused(anywhere, old, StaleRefs)
    else:
        with anywhere.checkout(old) as folder:
            assert (folder / "a").read_text() == "old"


def test_a_commit_that_is_gone_is_stale(anywhere):
    assert_refused(anywhere, "1" * 40, StaleRefs)


@pytest.mark.parametrize("fault", ["down", "half_pack", "html"])
def test_a_failing_server_leaves_nothing(remote, bundle, server, fault):
    server.fault = fault
    assert_refused(remote, bundle.head, Unavailable)


def test_an_untrusted_path_is_not_read(bundle):
    assert_refused(Repository(str(bundle.path), trusted=False), bundle.head, BadReference)


@pytest.mark.parametrize("folder", ["nope", "README.md", ".."])
def test_a_missing_folder_is_an_error(local, bundle, folder):
    assert_refused(local, bundle.head, BadInput, "has no folder", folder)


def test_the_cache_entry_is_neither_enlarged_nor_locked(remote, bundle, configure):
    configure(limits_stage_seconds=1)
    remote.fetch()
    before = cache_files()
    with remote.checkout(bundle.head) as folder, remote.checkout(bundle.head) as other:
        assert remote.fetch().head == bundle.head
        assert cache_files() == before
        remote.forget()
        trim_cache(get_settings())
        assert not cache_files()
        assert names_in(folder) == names_in(other) == USUAL


def test_an_error_in_the_block_passes_unchanged_and_the_folder_goes(local, bundle):
    with pytest.raises(FileNotFoundError), local.checkout(bundle.head) as folder:
        (folder / "nope").read_text()
    assert not left_behind()


def test_files_are_written_as_they_are_stored(local, bundle):
    commit = commit_of(
        bundle,
        (b".gitattributes", FILE, b"* text eol=crlf ident export-ignore"),
        (b"caf\xe9", FILE, b"$Id$\n"),
        (b"run", PROGRAM, b""),
        (b"setuid", 0o104755, b""),
        (b"vendor", SUBMODULE, b""),
    )
    with local.checkout(commit) as folder:
        assert (folder / os.fsdecode(b"caf\xe9")).read_bytes() == b"$Id$\n"
        modes = [(folder / name).stat().st_mode & 0o7100 for name in (".gitattributes", "run", "setuid")]
        assert modes == [0, 0o100, 0o100]
        assert os.listdir(folder / "vendor") == []


@pytest.mark.parametrize(
    "name", ["..", ".", "", "../a", "a/b", ".git", ".GiT", ".git. ", "GIT~1", ".g\u200cit", ".git::$DATA"]
)
def test_an_unsafe_name_is_refused(local, bundle, name):
    commit = commit_of(bundle, (b"src", FOLDER, [(name.encode(), FOLDER, [(b"config", FILE, b"")])]))
    assert_refused(local, commit, BadInput, "not safe|malformed")


def test_an_absolute_name_is_refused(local, bundle, tmp_path):
    assert_refused(local, commit_of(bundle, (bytes(tmp_path / "outside"), FILE, b"")), BadInput, "not safe")
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize("first", [FILE, LINK, FOLDER])
@pytest.mark.parametrize("second", [FILE, LINK, FOLDER])
def test_two_entries_of_one_name_are_refused(local, bundle, first, second):
    content = {FILE: b"text", LINK: b"b", FOLDER: [(b"c", FILE, b"")]}
    commit = commit_of(bundle, (b"a", first, content[first]), (b"a", second, content[second]))
    assert_refused(local, commit, BadInput, "'a': the commit has two entries")


def test_a_folder_is_not_written_through_a_link_of_its_name(local, bundle, tmp_path):
    commit = commit_of(bundle, (b"a", LINK, bytes(tmp_path)), (b"a", FOLDER, [(b"outside", FILE, b"")]))
    with local.checkout(commit) as folder:
        assert names_in(folder) == ["a", "a/outside"]
    assert not (tmp_path / "outside").exists()


def test_links_that_could_lead_out_are_left_out(local, bundle, tmp_path):
    kept = {"src/up": "..", "src/readme": ".././README.md", "chain": "src/up/src", "dangling": "out/a"}
    unsafe = {
        "out": "..",
        "src/far": "../..",
        "trick": "src/up/..",
        "back": "../files",
        "nul": "a\0",
        "e": "",
    }
    links = kept | unsafe | {"absolute": str(tmp_path)}
    commit = bundle.commit({path: Symlink(target) for path, target in links.items()})
    with local.checkout(commit) as folder:
        assert {path for path in links if (folder / path).is_symlink()} == set(kept)
        assert (folder / "chain/readme").read_text().startswith("# FooBundle")
    with local.checkout(commit, "src") as folder:
        assert names_in(folder) == ["FooBundle.php"]


@pytest.mark.parametrize("path", ["a" * 256, "a/" * 100 + "a", ("a" * 200 + "/") * 6 + "a"])
def test_a_path_that_is_too_long_is_refused(local, bundle, path):
    assert_refused(local, bundle.commit({path: ""}), LimitExceeded, "too long or too deep")


@pytest.mark.parametrize(("size", "fitting"), [(0, 256), (256 * 1024, 4)])
def test_the_limit_counts_every_copy_and_every_empty_file(local, bundle, configure, size, fitting):
    configure(limits_checkout_mb=1)
    files = [(b"%d" % number, FILE, bytes(size)) for number in range(fitting + 1)]
    with local.checkout(commit_of(bundle, *files[1:])) as folder:
        assert len(names_in(folder)) == fitting
    assert_refused(local, commit_of(bundle, *files), LimitExceeded, "limits.checkout_mb")
