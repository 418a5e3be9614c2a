"""The outside world of the bundle half: a git host with GitHub's API on it, and Packagist."""

from .github import TOKEN, FakeGitHub
from .packagist import FakePackagist
from .repos import make_bundle, make_repo


class World:
    def __init__(self, git):
        self.git, self.root = git, git.root
        self.github = FakeGitHub(git.root)
        self.packagist = FakePackagist()
        git.mount("/api", self.github)
        git.mount("/packagist", self.packagist)
        self.settings = {"github_url": git.url, "packagist_url": f"{git.url}/packagist"}
        self.token = TOKEN

    def bundle(self, name="acme/FooBundle", *, facts=None, **options):
        """A bundle's repository, known to the API with these facts. Options are those of `make_bundle`."""
        self.github.add(name, **(facts or {}))
        return make_bundle(self.root, name, **options)

    def repository(self, name, files=None):
        """A repository with one commit, or with none."""
        self.github.add(name)
        repo = make_repo(self.root, name)
        if files:
            repo.commit(files)
        return repo

    def list_on_packagist(self, package, name, **facts):
        return self.packagist.add(package, f"{self.git.url}/{name}", **facts)

    def reset_counts(self):
        self.git.reset_counts()
        self.github.requests.clear()
        self.packagist.requests.clear()
