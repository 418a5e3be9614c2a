"""The releases and advisories of packages, from the repository at `packagist_url`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any
from urllib.parse import urljoin

from ...bundles.packagist import advisories
from ...composer.advisories import PublishedAdvisory, advisories_in
from ...composer.constraints import NOTHING, parse_constraint
from ...composer.links import Links, is_package_name
from ...composer.manifest import dig, objects_in
from ...composer.releases import Release
from ...errors import BundlehubError, SettingsError
from ...models.bundles.references import host_of
from ...redaction import explain
from ..plan.goal import PackageInfo
from .cache import Saved
from .downloads import Downloads

MAX_INCLUDES = 100

# The rest of an entry, such as its authors and autoloading, would only be copied from release to release.
_KEYS = frozenset(
    (*Links._fields, "version", "type", "time", "source", "abandoned", "extra", "default-branch")
)


class ComposerRepository:
    """A Composer repository. One instance serves one plan, and downloads no file twice."""

    def __init__(self, files: Downloads) -> None:
        self.files = files
        self.advisories_fault: str | None = None
        self._url = f"{files.settings.packagist_url}/packages.json"
        self._read: dict[str, dict[str, Any] | None] = {}
        self._advisories: dict[str, list[PublishedAdvisory]] = {}

    def packages(self, wanted: Mapping[str, bool]) -> dict[str, PackageInfo]:
        """Look up packages. `wanted` says for each whether to include branches. Errors go into `doubt`."""
        if not wanted:
            return {}
        [root] = self.files.each(lambda _: self._root, [None])
        if isinstance(root, BundlehubError):
            return dict.fromkeys(wanted, _unread(root))
        found = dict(
            zip(
                wanted,
                self.files.each(lambda name: self._package(root, name, wanted[name]), wanted),
                strict=True,
            )
        )
        self._ask_for_advisories(root, found)
        for name, package in found.items():
            by_id = {each.id: each for each in (*package.advisories, *self._advisories.get(name, ()))}
            found[name] = replace(package, advisories=list(by_id.values()))
        return found

    @cached_property
    def _root(self) -> dict[str, Any] | BundlehubError:
        """/packages.json, with the packages of the files that it includes."""
        try:
            root = self.files.read(self._url, essential=True)
            if (
                root is None
                or not root.keys() & {"metadata-url", "packages", "includes"}
                or _is_for_composer_1(root)
            ):
                raise SettingsError(
                    f"{host_of(self._url)} is no repository for Composer 2; check packagist_url"
                )
            parts, inline = [root], dict[str, list[Any]]()
            for part in parts:
                for name, entries in _mapping(part.get("packages")).items():
                    inline.setdefault(name.lower(), []).extend(_entries(entries, part))
                # Satis lists everything under `includes` as well, for Composer 1.
                for path in () if "metadata-url" in root else _mapping(part.get("includes")):
                    included = len(parts) <= MAX_INCLUDES and self.files.read(urljoin(self._url, path))
                    if not included:
                        raise SettingsError(f"{host_of(self._url)} includes a missing file, or too many")
                    parts.append(included)
            self.files.cache.tidy()
            if "metadata-url" in root:
                root = {**root, "metadata-url": urljoin(self._url, str(root["metadata-url"]))}
            return {**root, "packages": inline}
        except BundlehubError as error:
            return error

    def _package(self, root: dict[str, Any], name: str, branches: bool) -> PackageInfo:
        entries, known = list(root["packages"].get(name, ())), list[PublishedAdvisory]()
        flagged = list[dict[str, Any]]()
        if not entries and is_package_name(name) and _may_have(root, name):
            for file in (name, f"{name}~dev")[: 1 + branches]:
                url = root["metadata-url"].replace("%package%", file)
                try:
                    content = self._read[url] = self._read[url] if url in self._read else self.files.read(url)
                except BundlehubError as error:
                    return _unread(error)
                entries += _entries(dig(content, "packages", name), content)
                known += advisories_in(dig(content, "security-advisories"))
                flagged += objects_in(dig(content, "filter", "malware"))
        found = {
            release.normalised: release for entry in entries[::-1] if (release := Release.of(name, entry))
        }
        latest = max(found.values(), key=lambda each: (each.is_stable, each.key), default=None)
        abandoned, replacement = latest.abandonment if latest else (False, None)
        malware = [parse_constraint(str(each.get("constraint"))) or NOTHING for each in flagged]
        return PackageInfo(list(found.values()), known, malware, abandoned=abandoned, replacement=replacement)

    def _ask_for_advisories(self, root: dict[str, Any], packages: dict[str, PackageInfo]) -> None:
        """Fetch advisories from the API, since a package's file lists only the affected versions."""
        in_files = dig(root, "security-advisories", "metadata") is True
        url = urljoin(self._url, str(dig(root, "security-advisories", "api-url") or advisories.PATH))
        names = [
            name
            for name, package in packages.items()
            if name not in self._advisories and (package.advisories if in_files else package.releases)
        ]

        def learn(start: int) -> None:
            some, answer = names[start : start + advisories.NAMES_PER_REQUEST], None
            try:
                if not self.files.offline:
                    answer = advisories.ask(url, {"packages[]": some}, self.files.settings) or {}
            except BundlehubError as error:
                self.advisories_fault = None if in_files else explain(error)
            for name in some:
                self._advisories[name] = self._kept(
                    f"{url}#{name}", None if answer is None else answer.get(name, [])
                )

        self.files.each(learn, range(0, len(names), advisories.NAMES_PER_REQUEST))

    def _kept(self, key: str, fresh: list[PublishedAdvisory] | None) -> list[PublishedAdvisory]:
        """Cache the API's fresh answer, or with None return the cached one."""
        cache = self.files.cache
        if fresh is None:
            return (
                [PublishedAdvisory(**each) for each in saved[0].content] if (saved := cache.get(key)) else []
            )
        if fresh:
            cache.put(key, Saved(fresh))
        else:
            cache.drop(key)
        return fresh


def _unread(error: BundlehubError) -> PackageInfo:
    return PackageInfo(doubt=f"its releases could not be read: {explain(error)}", unavailable=True)


def _is_for_composer_1(root: dict[str, Any]) -> bool:
    return "metadata-url" not in root and "providers-url" in root


def _may_have(root: dict[str, Any], name: str) -> bool:
    names, patterns = root.get("available-packages") or (), root.get("available-package-patterns") or ()
    is_listed = name in names or any(fnmatchcase(name, str(pattern).lower()) for pattern in patterns)
    return "metadata-url" in root and (is_listed or not (names or patterns))


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _entries(listed: Any, file: Any) -> Iterator[dict[str, Any]]:
    """In a minified file, an entry has only what differs from the one before it."""
    minified, last = dig(file, "minified") == "composer/2.0", dict[str, Any]()
    for entry in objects_in(listed):
        last = dict(last) if minified else {}
        for key in _KEYS.intersection(entry):
            last[key] = None if entry[key] == "__unset" else entry[key]
        yield last
