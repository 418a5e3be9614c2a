"""Asks real Composer about a plan."""

import copy
import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from tests.support.composer import composer

_QUIET = ("--no-install", "--no-audit", "--ignore-platform-req=ext-*", "--ignore-platform-req=lib-*")


@dataclass
class Judge:
    """Flex needs the internet, so a conflict with their other versions holds the components to the target."""

    folder: Path
    url: str
    components: list[str]  # Those with a release for the target.
    target: str
    php: str
    repositories: list | None = None  # In place of the one at `url`.

    def accepts(self, manifest):
        self._prepare(manifest)
        done = composer(self.folder, "update", "--dry-run", *_QUIET)
        assert done.returncode in (0, 2), done.stderr
        self.said = done.stderr
        return done.returncode == 0

    def needless_changes(self, before, after):
        """Those that can be taken back alone. Here Composer does not read `extra.symfony.require`."""
        return [path[-1] for path, undone in taken_back(before, after) if self.accepts(undone)]

    def installs(self, manifest, lock, commands):
        """The versions that the commands lead to, or None if one fails."""
        self._prepare(manifest)
        (self.folder / "composer.lock").write_bytes(lock)
        for command in commands:
            _, *arguments = shlex.split(command)
            done = composer(self.folder, *arguments, *(_QUIET if arguments[0] == "update" else ()))
            self.said = done.stderr
            if done.returncode:
                return None
        locked = json.loads((self.folder / "composer.lock").read_text())
        return {each["name"]: each["version"] for each in locked["packages"] + locked["packages-dev"]}

    def _prepare(self, manifest):
        manifest = copy.deepcopy(manifest)
        manifest["repositories"] = [
            *(self.repositories or [{"type": "composer", "url": self.url}]),
            {"packagist.org": False},
        ]
        manifest.setdefault("config", {}).setdefault("platform", {}).setdefault("php", self.php)
        major, minor = map(int, self.target.split("."))
        conflicts = manifest["conflict"] = dict(manifest.get("conflict", {}))
        for name in self.components:
            # Flex spares the releases from before this bridge took the framework's numbers.
            floor = ">=6.4 " if name == "symfony/psr-http-message-bridge" else ""
            others = f"{floor}<{self.target} || >={major}.{minor + 1}"
            conflicts[name] = f"{conflicts[name]} || {others}" if name in conflicts else others
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "composer.json").write_text(json.dumps({k: v for k, v in manifest.items() if v != {}}))
        (self.folder / "composer.lock").unlink(missing_ok=True)


def taken_back(before, after):
    """For each change, its path and the new manifest without it."""
    paths = [(section, name) for section in ("require", "require-dev") for name in before.get(section, {})]
    for path in (*paths, ("config", "platform", "php")):
        if _at(before, path) != _at(after, path):
            undone = copy.deepcopy(after)
            _at(undone, path[:-1])[path[-1]] = _at(before, path)
            yield path, undone


def _at(value, path):
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
