"""Reads what tells a bundle's features besides its README: its file names, its options and its docs.

Many a README is only a link to the docs, or says "integrates library X" and not what X does.
"""

import re
import stat
from collections.abc import Iterable

from ...models.bundles.fetched import Outline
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

# Each level of folders costs one request, whatever their number. The third reaches src/Resources/doc.
LEVELS, FOLDERS_PER_LEVEL, ENTRIES_PER_LEVEL = 3, 60, 2000
MOST_PAGES, PAGE_CHARACTERS = 8, 4000
MOST_DEFINITIONS, LIST_CHARACTERS = 3, 8000

_TOP_FOLDER = re.compile(r"src|lib|config|docs?|documentation|[A-Z].*")
_NOT_FEATURES = re.compile(r"(?i)\..*|tests?|specs?|vendor|public|assets|translations|templates|views")
# These match a path from the bundle's own folder.
_NAMED = re.compile(r"(?i).*\.(php|md|rst)")
_PAGE = re.compile(r"(?i)(src/)?(resources/)?(docs?|documentation)/.*\.(md|rst)")
_DEFINITION = re.compile(r"(.*/)?(DependencyInjection/Configuration|config/definition|\w+Bundle)\.php")

_OPTION = re.compile(r"""Node\(\s*['"](\w{1,60})['"]""")
# The names that any bundle may have for its files, and the parts of names that any class may have.
_USUAL_NAME = re.compile(
    r"(?i)src|lib|docs?|resources|config|services?|index|install(ation)?|usage"
    r"|(readme|changelog|upgrade|licen[cs]e|contributing|security|code_of_conduct)([-.].*)?"
)
_USUAL_PART = re.compile(
    r"(DependencyInjection|Configuration|Extension|Compiler|Pass|Bundle"
    r"|Abstract|Interface|Trait|Factory|Exception)(?![a-z])"
)


def read_outline(objects: Objects, commit: bytes, folder: str) -> Reader[Outline]:
    start = yield from find(objects, (yield from root_of(objects, commit)), folder)
    top = (yield from children(objects, start))[:ENTRIES_PER_LEVEL]
    level = [node for node in top if not node.is_folder or _TOP_FOLDER.fullmatch(node.name)]
    prefix = inside(start.path if start else "", "")
    names: list[str] = []
    pages: list[str] = []
    definitions: list[str] = []
    for depth in range(LEVELS + 1):
        files = {node.path.removeprefix(prefix): node for node in level if stat.S_ISREG(node.mode)}
        names += [name for path in filter(_NAMED.fullmatch, files) for name in _names_in(path)]
        its_pages = sorted(filter(_PAGE.fullmatch, files), key=_is_not_a_front_page)
        its_definitions = list(filter(_DEFINITION.fullmatch, files))
        folders = [node for node in level if node.is_folder and not _NOT_FEATURES.fullmatch(node.name)]
        more_pages, more_definitions, level = yield from together(
            _texts(objects, [files[path] for path in its_pages[: MOST_PAGES - len(pages)]]),
            _texts(objects, [files[path] for path in its_definitions[: MOST_DEFINITIONS - len(definitions)]]),
            _entries(objects, folders[:FOLDERS_PER_LEVEL] if depth < LEVELS else []),
        )
        pages += more_pages
        definitions += more_definitions
    return Outline(
        files=_listed(_USUAL_PART.sub("", name) for name in names if not _USUAL_NAME.fullmatch(name)),
        options=_listed(name for text in definitions for name in _OPTION.findall(text)),
        docs="\n\n".join(page[:PAGE_CHARACTERS] for page in pages),
    )


def _names_in(path: str) -> list[str]:
    """Those of its folders and its file, without the file's ending."""
    return path.rpartition(".")[0].split("/")


def _is_not_a_front_page(path: str) -> bool:
    return _names_in(path)[-1].lower() not in ("index", "readme")


def _entries(objects: Objects, folders: list[Node]) -> Reader[list[Node]]:
    yield from need(objects, (folder.sha for folder in folders))
    found: list[Node] = []
    for folder in folders:
        if len(found) < ENTRIES_PER_LEVEL:
            found += yield from children(objects, folder)
    return found[:ENTRIES_PER_LEVEL]


def _texts(objects: Objects, files: list[Node]) -> Reader[list[str]]:
    found = yield from together(*(unless_too_large(content(objects, file)) for file in files))
    return [data.decode(errors="replace") for data in found if data]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, names)))[:LIST_CHARACTERS]
