"""Compares what a Repository reads with what the real git says."""

import json
from contextlib import nullcontext, suppress
from subprocess import CalledProcessError

from bundlehub.bundles import git
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.git_data import Tag
from bundlehub.settings import get_settings

from .repos import git as run_git


class Repository(git.Repository):
    """Follows the settings as a test changes them."""

    settings = property(lambda self: get_settings())

    def __init__(self, url, trusted):
        self.url, self.trusted, self.gate = url, trusted, nullcontext


def read_all(repository):
    refs = repository.fetch()
    return refs, repository.contents(refs.head), repository.history(refs)


def assert_matches_git(repository, repo):
    refs, contents, history = read_all(repository)
    assert (refs.branch, refs.head) == (repo.branch, repo.git("rev-parse", "HEAD"))
    assert [commit.sha for commit in history.commits] == repo.git("log", "-30", "--format=%H").split()
    tags = repo.git("for-each-ref", "refs/tags", "--format=%(refname:strip=2) %(objectname) %(*objectname)")
    expected = {words[0]: words[-1] for words in map(str.split, tags.splitlines())}
    assert {tag.name: tag.commit for tag in history.tags} == expected
    assert contents.readme.decode().strip() == repo.git("show", f"HEAD:{contents.readme_path}")


def assert_entry_matches_git(entry, path):
    """Compare a monorepo's entry, as `show --json` prints it, with what git has in its folder."""
    folder = entry["folder"]
    readme = run_git(path, "ls-tree", "--name-only", "HEAD", f"{folder}/README.md") or None
    assert entry["readme_path"] == readme
    assert (readme and entry["readme"].strip()) == (readme and run_git(path, "show", f"HEAD:{readme}"))
    log = run_git(path, "log", "-30", "--format=%H", "HEAD", "--", folder)
    assert [commit["sha"] for commit in entry["commits"]] == log.split(), folder

    expected = {}
    for name in run_git(path, "tag").split():
        with suppress(CalledProcessError):
            expected[name] = json.loads(run_git(path, "show", f"refs/tags/{name}:{folder}/composer.json"))
    tags = list(Tag.select().join(Bundle).where(Bundle.name == entry["name"]))
    assert {tag.name for tag in tags} == {tag["name"] for tag in entry["tags"]} == expected.keys(), folder
    for tag in tags:
        required = {name.lower(): each for name, each in expected[tag.name].get("require", {}).items()}
        assert tag.php == required.get("php"), (folder, tag.name)
        assert tag.skipped or tag.links.get("require", {}) == required, (folder, tag.name)


def cache_files(pattern="*"):
    return sorted((get_settings().home / "git/repositories").glob(f"*/{pattern}"))
