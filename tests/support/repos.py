"""Real bare repositories for tests, a few milliseconds each."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bundlehub.bundles.git.builder import RepositoryBuilder

GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


class Repo(RepositoryBuilder):
    """Adds to `commit`, `tag` (which also moves one) and `set_default_branch`."""

    def force_push(self, files=None, message="Rewrite the history"):
        """Replace the head with another commit on the same parents."""
        parents = self._objects[self.head.encode()].parents
        commit = self._objects[self.commit(files or {}, message).encode()]
        commit.parents = parents
        self.set_ref(f"refs/heads/{self.branch}", self.add(commit))
        return self.head

    def delete_tag(self, name):
        (self.path / "refs/tags" / name).unlink()

    def git(self, *arguments):
        return git(self.path, *arguments)


def git(path, *arguments):
    """What the real git prints."""
    done = subprocess.run(["git", "-C", path, *arguments], env=GIT_ENV, capture_output=True, check=True)
    return done.stdout.decode(errors="replace").strip()


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def composer_json(package, symfony="^6.4 || ^7.0", **fields):
    require = {"php": ">=8.1", "symfony/framework-bundle": symfony}
    usual = {"name": package, "type": "symfony-bundle", "description": "An example bundle", "license": "MIT"}
    return json.dumps({**usual, "require": require, **fields}, indent=4)


def bundle_class(name):
    parent = r"Symfony\Component\HttpKernel\Bundle\Bundle"
    return f"<?php\n\nnamespace Acme\\{name};\n\nuse {parent};\n\nclass {name} extends Bundle\n{{\n}}\n"


def make_repo(root, name, branch="main"):
    """An empty repository at root/OWNER/NAME.git, or the one that is there."""
    return Repo(Path(root, f"{name}.git"), branch)


def make_bundle(
    root, name="acme/FooBundle", *, files=None, tags=("v1.0.0", "v1.1.0"), branch="main", **composer
):
    """A bundle with a commit for each tag, a month apart, and one more yesterday.

    Every second tag is annotated.
    "acme/FooBundle" is the package acme/foo-bundle. `files` adds to the usual files (None leaves one out),
    and other keywords go to `composer_json`, such as `package=`, `symfony=` and `type=`.
    """
    short = name.rpartition("/")[2]
    package = composer.pop("package", name.replace("Bundle", "-bundle").lower().replace("--", "-"))
    first = {
        "README.md": f"# {short}\n\nAn example bundle.\n",
        "composer.json": composer_json(package, **composer),
        f"src/{short}.php": bundle_class(short),
        **(files or {}),
    }
    changes = {path: content for path, content in first.items() if content is not None}
    repo = make_repo(root, name, branch)
    for number, tag in enumerate(tags):
        date = days_ago(30 * (len(tags) - number))
        repo.commit(changes, f"Release {tag}", date=date)
        repo.tag(tag, annotated=number % 2 == 1, date=date)
        changes = {}
    repo.commit(changes, "Tidy up", date=days_ago(1))
    return repo
