"""Reads a repository's head: its README, its composer.json, and whether it has docs, tests and CI."""

import re
from contextlib import suppress

from ...composer.manifest import Manifest, parse_manifest
from ...errors import BadInput, LimitExceeded
from ...models.bundles.fetched import Contents
from .bundle_class import find_bundle_class
from .readers import Node, Objects, Reader, children, content, find, need, read_file, root_of, together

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


def read_contents(objects: Objects, commit: bytes) -> Reader[Contents]:
    root = yield from root_of(objects, commit)
    top = yield from children(objects, root)
    usual, composer_json, paths = yield from together(
        _usual_readme(objects, root, top), read_file(objects, commit, "composer.json"), _paths(objects, top)
    )
    manifest = Manifest()
    with suppress(BadInput, LimitExceeded):  # The contents stage reports it.
        manifest = parse_manifest(composer_json or b"{}", objects.limits.json_depth)
    readme = ((yield from _file(objects, root, manifest.readme)) if manifest.readme else None) or usual
    declared = manifest.type == "symfony-bundle"
    application = _has(_KERNEL, paths) and _has(_ENTRY_POINT, paths)
    return Contents(
        readme_path=readme.path if readme else None,
        readme=(yield from content(objects, readme)) if readme else None,
        composer_json=composer_json,
        bundle_class=None if declared else (yield from find_bundle_class(objects, top, application)),
        application=application,
        docs=_has(_DOCS, paths),
        tests=_has(_TESTS, paths),
        ci=_has(_CI, paths),
        license_file=_has(_LICENSE, paths),
    )


def _usual_readme(objects: Objects, root: Node, top: list[Node]) -> Reader[Node | None]:
    named = {node.name.lower(): node for node in top}
    # The README in the root is nearly always the one, so we fetch it in the same request as the .github
    # folder, whose README would take precedence.
    early = _readmes(top)[:1] + [named[name] for name in (".github",) if name in named]
    yield from need(objects, (node.sha for node in early))
    others: list[Node] = []
    for folder in (named.get(".github"), root, named.get("docs")):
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


def _paths(objects: Objects, top: list[Node]) -> Reader[dict[str, Node]]:
    """List the paths that can show docs, tests, CI or a licence.

    Each deeper level costs a request, so it is opened only while something is still missing.
    """
    paths = {_key(node): node for node in top}

    def look_in(*folders: str) -> Reader[None]:
        for nodes in (yield from together(*(children(objects, paths.get(name)) for name in folders))):
            paths.update((_key(node), node) for node in nodes)

    yield from look_in(
        ".github/", ".forgejo/", ".gitea/", "src/", "resources/", "app/", "bin/", "public/", "web/"
    )
    if not (_has(_DOCS, paths) and _has(_LICENSE, paths)):
        yield from look_in("src/resources/", "resources/meta/")
    if not _has(_LICENSE, paths):
        yield from look_in("src/resources/meta/")
    return paths


def _key(node: Node) -> str:
    return node.path.lower() + ("/" if node.is_folder else "")


def _has(pattern: re.Pattern[str], paths: dict[str, Node]) -> bool:
    return any(map(pattern.fullmatch, paths))
