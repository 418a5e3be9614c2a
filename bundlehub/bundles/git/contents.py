"""Reads a repository's head: its README, its composer.json, and whether it has docs, tests and CI."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...composer.manifest import Manifest, parse_manifest
from ...errors import BadInput, LimitExceeded
from ...models.bundles.fetched import Contents
from .bundle_class import find_bundle_class, holds_classes
from .package_folders import find_packages, gathers_packages
from .readers import (
    Node,
    Objects,
    Reader,
    children,
    content,
    find,
    inside,
    need,
    root_of,
    together,
    unless_too_large,
)
from .verdict import FRAMEWORK, rejection

MAX_BUNDLES = 200

# GitHub prefers what it can render, and Markdown most.
_README_ENDINGS = (
    ".md",
    ".markdown",
    ".mdown",
    ".mkdn",
    ".mkd",
    ".rst",
    ".rest",
    ".adoc",
    ".asciidoc",
    ".asc",
)
_README_OTHERS = (".textile", ".rdoc", ".org", ".creole", ".mediawiki", ".wiki", ".pod", ".txt", "")
_README_RANKS = {f"readme{ending}": rank for rank, ending in enumerate(_README_ENDINGS + _README_OTHERS)}
_MAX_READMES = 5

# These match paths in lower case, with a slash after a folder's.
_DOCS = re.compile(r"(src/)?(resources/)?(docs?|documentation)/")
_TESTS = re.compile(r"(src/)?(tests?|specs?)/|phpunit(\.dist)?\.xml(\.dist)?|(behat|phpspec)\.yml(\.dist)?")
_CI = re.compile(
    r"\.(github|forgejo|gitea)/workflows/|\.(circleci|woodpecker)/|jenkinsfile"
    r"|\.?(travis|gitlab-ci|appveyor|drone|woodpecker|circle|(azure|bitbucket)-pipelines)\.ya?ml"
)
_LICENSE = re.compile(r"((src/)?resources/meta/)?((mit-|un)?licen[cs]e|copying)([.-][^/]*)?")
_KERNEL = re.compile(r"src/(app)?kernel\.php|app/\w*kernel\.php")
_ENTRY_POINT = re.compile(r"(public|web)/(index|app)(_dev)?\.php|(bin|app)/console")


def read_contents(objects: Objects, commit: bytes, folder: str = "") -> Reader[Contents]:
    """Read the root, with the folders that are bundles, or else one of those folders."""
    root = yield from root_of(objects, commit)
    if not folder:
        found, manifest = yield from _read(objects, root, root)
        return replace(found, folders=(yield from _bundle_folders(objects, root, found, manifest)))
    own, manifest = yield from _read(objects, root, (yield from find(objects, root, folder)))
    whole, whole_manifest = yield from _read(objects, root, root, with_readme=False)
    # A root that replaces the package is the same code in one piece, so its docs and tests count too.
    is_replaced = bool(manifest and whole_manifest and manifest.name in whole_manifest.links.replace)
    shared = ("ci", "license_file", *(("docs", "tests") if is_replaced else ()))
    traits: dict[str, Any] = {name: getattr(own, name) or getattr(whole, name) for name in shared}
    return replace(own, **traits)


def _read(
    objects: Objects, root: Node, folder: Node | None, *, with_readme: bool = True
) -> Reader[tuple[Contents, Manifest | None]]:
    """A folder's contents, and its parsed composer.json unless that is missing or broken."""
    if folder is None:
        return Contents(), None
    top = yield from children(objects, folder)
    usual, file, paths = yield from together(
        _usual_readme(objects, root, folder if with_readme else None),
        _file(objects, root, inside(folder.path, "composer.json")),
        _paths(objects, folder),
    )
    composer_json = (yield from content(objects, file)) if file else None
    manifest, readme = None, usual
    with suppress(BadInput, LimitExceeded):  # The contents stage reports it.
        manifest = parse_manifest(composer_json, objects.limits.json_depth) if composer_json else None
    if with_readme and manifest and manifest.readme:
        readme = (yield from _file(objects, root, inside(folder.path, manifest.readme))) or usual
    declared = manifest and manifest.type == "symfony-bundle"
    application = _has(_KERNEL, paths) and _has(_ENTRY_POINT, paths)
    contents = Contents(
        readme_path=readme.path if readme else None,
        readme=(yield from content(objects, readme)) if readme else None,
        composer_json=composer_json,
        bundle_class=None if declared else (yield from find_bundle_class(objects, top, application)),
        application=application,
        docs=_has(_DOCS, paths),
        tests=_has(_TESTS, paths),
        ci=_has(_CI, paths),
        license_file=_has(_LICENSE, paths),
        own_code=holds_classes(top + (yield from children(objects, paths.get("src/")))),
    )
    return contents, manifest


def _bundle_folders(
    objects: Objects, root: Node, found: Contents, manifest: Manifest | None
) -> Reader[dict[str, str | None]]:
    if manifest and manifest.name == FRAMEWORK:
        return {}
    # An ordinary bundle must cost no further request, so a root that is a bundle is searched only on a hint.
    is_ordinary = not rejection(manifest, found) and bool(
        found.bundle_class or found.own_code or not gathers_packages(found.composer_json, objects.limits)
    )
    packages = yield from find_packages(objects, root, only_usual_places=is_ordinary)
    readers = (unless_too_large(_read(objects, root, each, with_readme=False)) for each in packages)
    folders: dict[str, str | None] = {}
    for package, result in zip(packages, (yield from together(*readers)), strict=True):
        contents, its_manifest = result or (Contents(), None)
        if its_manifest is None:
            folders[package.path] = None
        elif its_manifest.name and not rejection(its_manifest, contents):
            folders[package.path] = its_manifest.name
    if sum(map(bool, folders.values())) > MAX_BUNDLES:
        raise LimitExceeded(f"the repository holds more than {MAX_BUNDLES} bundles")
    return folders


def _usual_readme(objects: Objects, root: Node, start: Node | None) -> Reader[Node | None]:
    top = yield from children(objects, start)
    named = {node.name.lower(): node for node in top}
    # The README in the root is nearly always the one, so we fetch it in the same request as the .github
    # folder, whose README would take precedence.
    early = _readmes(top)[:1] + [named[name] for name in (".github",) if name in named]
    yield from need(objects, (node.sha for node in early))
    others: list[Node] = []
    for folder in (named.get(".github"), start, named.get("docs")):
        found = _readmes((yield from children(objects, folder)))
        others += [node for node in found if node.name.lower() not in _README_RANKS]
        for node in found:
            if node not in others and (file := (yield from _file(objects, root, node.path))):
                return file
    for node in others:  # Such as README.fr.md, which must not hide a README.md elsewhere.
        if file := (yield from _file(objects, root, node.path)):
            return file
    return None


def _readmes(nodes: list[Node]) -> list[Node]:
    found = [node for node in nodes if node.name.lower().partition(".")[0] == "readme" and not node.is_folder]
    return sorted(found, key=lambda node: _README_RANKS.get(node.name.lower(), len(_README_RANKS)))[
        :_MAX_READMES
    ]


def _file(objects: Objects, root: Node, path: str) -> Reader[Node | None]:
    target = yield from find(objects, root, path)
    if not target or target.is_folder:
        return None
    yield from need(objects, [target.sha])  # Asking now shares a request with the other readers.
    return target


def _paths(objects: Objects, start: Node) -> Reader[dict[str, Node]]:
    """List the paths that can show docs, tests, CI or a licence.

    Each deeper level costs a request, so it is opened only while something is still missing.
    """
    paths = {_key(node, start): node for node in (yield from children(objects, start))}

    def look_in(*folders: str) -> Reader[None]:
        for nodes in (yield from together(*(children(objects, paths.get(name)) for name in folders))):
            paths.update((_key(node, start), node) for node in nodes)

    yield from look_in(
        ".github/", ".forgejo/", ".gitea/", "src/", "resources/", "app/", "bin/", "public/", "web/"
    )
    if not (_has(_DOCS, paths) and _has(_LICENSE, paths)):
        yield from look_in("src/resources/", "resources/meta/")
    if not _has(_LICENSE, paths):
        yield from look_in("src/resources/meta/")
    return paths


def _key(node: Node, start: Node) -> str:
    return node.path.removeprefix(inside(start.path, "")).lower() + ("/" if node.is_folder else "")


def _has(pattern: re.Pattern[str], paths: dict[str, Node]) -> bool:
    return any(map(pattern.fullmatch, paths))
