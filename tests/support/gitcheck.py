"""Compares what a Repository reads with what the real git says."""

from contextlib import nullcontext

from bundlehub.bundles import git
from bundlehub.settings import get_settings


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


def cache_files(pattern="*"):
    return sorted((get_settings().home / "git/repositories").glob(f"*/{pattern}"))
