"""The releases and advisories of packages in one Composer repository, in every layout that Composer reads."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any
from urllib.parse import urljoin, urlsplit

from ...bundles.packagist import advisories
from ...composer.advisories import PublishedAdvisory, advisories_in
from ...composer.constraints import NOTHING, Constraint, parse_constraint
from ...composer.links import Links, is_package_name
from ...composer.manifest import dig, objects_in
from ...composer.releases import Release
from ...errors import BundlehubError, SettingsError, Unavailable
from ...models.bundles.references import host_of
from ...redaction import explain
from ..plan.goal import PackageInfo
from .cache import Saved
from .downloads import Downloads

MAX_INCLUDES = 100

# The keys of packages.json that say where each package's own file is.
_TEMPLATES = ("metadata-url", "providers-lazy-url", "providers-url")
# The rest of an entry, such as its authors and autoloading, would only be copied from release to release.
_KEYS = frozenset(
    (*Links._fields, "version", "type", "time", "source", "abandoned", "extra", "default-branch")
)


@dataclass(frozen=True)
class _Root:
    """packages.json, with what the files that it includes list."""

    fields: dict[str, Any]
    inline: dict[str, list[dict[str, Any]]]  # The entries of each package.
    hashes: dict[str, Any]  # For `providers-url`: the hash in the name of each package's file.


@dataclass(frozen=True)
class _File:
    """What one of a package's own files says of it."""

    releases: list[Release]
    advisories: list[PublishedAdvisory]
    malware: list[Constraint]
    lists_it: bool


class ComposerRepository:
    """A Composer repository. One instance serves plans that are made together, and reads no file twice."""

    def __init__(self, files: Downloads) -> None:
        self.files = files
        self.outage: str | None = None  # Why releases or advisories that the plan needs could not be read.
        self.details_fault: str | None = None  # Why the API could not add to the advisories in the files.
        is_file = ".json" in urlsplit(files.url).path
        self._url = files.url if is_file else f"{files.url}/packages.json"
        self._api_is_down = False
        self._read: dict[str, _File] = {}
        self._packages: dict[tuple[str, bool], PackageInfo] = {}  # By name, and whether it has its branches.
        self._advisories: dict[str, list[PublishedAdvisory]] = {}

    def probe(self) -> None:
        """Check with one request, and without the cache, that this is a repository that we may read."""
        self._checked(self.files.get(self._url).json(dict[str, Any]))

    def packages(self, wanted: Mapping[str, bool]) -> dict[str, PackageInfo]:
        """Look up packages. `wanted` says for each whether to include branches. Errors go into `doubt`."""
        if not wanted:
            return {}
        [root] = self.files.each(lambda _: self._root, [None])
        if isinstance(root, BundlehubError):
            return dict.fromkeys(wanted, self._unread(root))
        new = [each for each in wanted.items() if each not in self._packages]
        read = dict(zip(new, self.files.each(lambda each: self._package(root, *each), new), strict=True))
        self._packages |= {each: package for each, package in read.items() if not package.unavailable}
        found = {each[0]: read.get(each) or self._packages[each] for each in wanted.items()}
        self._ask_for_advisories(root, found)
        for name, package in found.items():
            if known := self._advisories.get(name):
                by_id = {each.id: each for each in (*package.advisories, *known)}
                found[name] = replace(package, advisories=list(by_id.values()))
        return found

    @cached_property
    def _root(self) -> _Root | BundlehubError:
        try:
            fields = self._checked(self.files.read(self._url, essential=True))
            root, parts = _Root(fields, {}, {}), [fields]
            for part in parts:
                for name, entries in _mapping(part.get("packages")).items():
                    root.inline.setdefault(name.lower(), []).extend(_entries(entries, part))
                for name, listed in _mapping(part.get("providers")).items():
                    root.hashes[name.lower()] = dig(listed, "sha256")
                for path in _included(fields, part):
                    if len(parts) > MAX_INCLUDES or (more := self.files.read(self._absolute(path))) is None:
                        raise SettingsError(f"{self.files.name} includes a missing file, or too many")
                    parts.append(more)
            self.files.cache.tidy()
            return root
        except BundlehubError as error:
            return error

    def _checked(self, fields: dict[str, Any] | None) -> dict[str, Any]:
        if fields is None or not fields.keys() & {"packages", "includes", *_TEMPLATES}:
            raise SettingsError(f"{self.files.name} has no packages.json; check its address in the settings")
        return fields

    def _absolute(self, address: Any) -> str:
        try:
            url = urljoin(self._url, str(address))
            host_of(url)
        except ValueError:
            raise Unavailable(f"{self.files.name} names an address that is no URL") from None
        return url

    def _files_of(self, root: _Root, name: str, branches: bool) -> list[str]:
        """The URLs of a package's own files."""
        current, lazy, hashed = map(root.fields.get, _TEMPLATES)
        if root.inline.get(name) or not _may_have(root, name):
            return []
        if current:
            files = (name, f"{name}~dev")[: 1 + branches]
            return [self._absolute(str(current).replace("%package%", file)) for file in files]
        template = hashed if name in root.hashes else lazy
        address = str(template).replace("%package%", name).replace("%hash%", str(root.hashes.get(name)))
        return [self._absolute(address)] if template else []

    def _package(self, root: _Root, name: str, branches: bool) -> PackageInfo:
        try:
            files = [self._file(url, name) for url in self._files_of(root, name, branches)]
        except BundlehubError as error:
            return self._unread(error)
        releases = _releases(name, root.inline.get(name, ()))
        releases += [release for file in files for release in file.releases]
        found = {release.normalised: release for release in releases[::-1]}
        # The file of a package with only branches is empty, and still hides later repositories.
        is_listed = "metadata-url" in root.fields and any(file.lists_it for file in files)
        latest = max(found.values(), key=lambda each: (each.is_stable, each.key), default=None)
        abandoned, replacement = latest.abandonment if latest else (False, None)
        return PackageInfo(
            list(found.values()),
            [advisory for file in files for advisory in file.advisories],
            [versions for file in files for versions in file.malware],
            source=self.files.name if found or is_listed else None,
            abandoned=abandoned,
            replacement=replacement,
        )

    def _file(self, url: str, name: str) -> _File:
        if (key := f"{url}#{name}") not in self._read:
            content = self.files.read(url)
            listed, flagged = dig(content, "packages", name), objects_in(dig(content, "filter", "malware"))
            self._read[key] = _File(
                _releases(name, _entries(listed, content)),
                list(advisories_in(dig(content, "security-advisories"))),
                [parse_constraint(str(each.get("constraint"))) or NOTHING for each in flagged],
                lists_it=listed is not None,
            )
        return self._read[key]

    def _unread(self, error: BundlehubError) -> PackageInfo:
        self.outage = explain(error)
        return PackageInfo(doubt=f"its releases could not be read: {explain(error)}", unavailable=True)

    def _ask_for_advisories(self, root: _Root, packages: dict[str, PackageInfo]) -> None:
        """Fetch advisories from the API, since a package's file lists only the affected versions."""
        named = dig(root.fields, "security-advisories", "api-url")
        if not (named or self.files.is_packagist):
            return
        in_files = dig(root.fields, "security-advisories", "metadata") is True
        names = [
            name
            for name, package in packages.items()
            if name not in self._advisories and (package.advisories if in_files else _may_have(root, name))
        ]

        def learn(start: int) -> None:
            some, answer = names[start : start + advisories.NAMES_PER_REQUEST], None
            url = self._url
            try:
                url = self._absolute(named or advisories.PATH)
                if not (self.files.offline or self.outage or self._api_is_down):
                    reply = self.files.get(url, {"packages[]": some})
                    answer = advisories.by_package(reply) if named or reply.status != 404 else {}
            except BundlehubError as error:
                missed(error)
            for name in some:
                key = self.files.key(f"{url}#{name}")
                if answer is not None:
                    self._advisories[name] = answer.get(name, [])
                    if packages[name].releases or not self.files.discreet:
                        self.files.cache.put(key, Saved(self._advisories[name]))
                elif saved := self.files.cache.get(key):
                    self._advisories[name] = [PublishedAdvisory(**each) for each in saved[0].content]
                else:
                    missed(self.files.not_cached())

        def missed(error: BundlehubError) -> None:
            self._api_is_down = True
            cause = f"the security advisories could not be read: {explain(error)}"
            if named and not in_files:  # Composer has no other way to learn of them.
                self.outage = self.outage or cause
            else:
                self.details_fault = self.details_fault or cause

        self.files.each(learn, range(0, len(names), advisories.NAMES_PER_REQUEST))


def _included(root: dict[str, Any], part: dict[str, Any]) -> list[str]:
    """The files that a part includes. Satis has them beside `metadata-url` too, but for Composer 1 alone."""
    if root.get("metadata-url"):
        return []
    if root.get("providers-url"):
        listings = _mapping(part.get("provider-includes")).items()
        return [path.replace("%hash%", str(dig(listing, "sha256"))) for path, listing in listings]
    return [] if root.get("providers-lazy-url") else list(_mapping(part.get("includes")))


def _may_have(root: _Root, name: str) -> bool:
    names = root.fields.get("available-packages") or ()
    patterns = root.fields.get("available-package-patterns") or ()
    is_listed = name in names or any(fnmatchcase(name, str(pattern).lower()) for pattern in patterns)
    return is_package_name(name) and (is_listed or not (names or patterns))


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _releases(name: str, entries: Iterable[dict[str, Any]]) -> list[Release]:
    return [release for entry in entries if (release := Release.of(name, entry))]


def _entries(listed: Any, file: Any) -> Iterator[dict[str, Any]]:
    """In a minified file, an entry has only what differs from the one before it."""
    minified, last = dig(file, "minified") == "composer/2.0", dict[str, Any]()
    for entry in objects_in(listed):
        last = dict(last) if minified else {}
        for key in _KEYS.intersection(entry):
            last[key] = None if entry[key] == "__unset" else entry[key]
        yield last
