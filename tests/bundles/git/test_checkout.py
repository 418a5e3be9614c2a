import os

import pytest

from bundlehub.bundles.git.builder import Symlink

USUAL = ["README.md", "composer.json", "src", "src/FooBundle.php"]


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
    assert not os.listdir(folder.parent.parent)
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
