"""Reads what tells a bundle's features besides its README: its file names, its options and its docs.

Many a README is only a link to the docs, or says "integrates library X" and not what X does.
"""

import re
import stat
from collections.abc import Iterable
from contextlib import suppress

from ...errors import BadInput, LimitExceeded
from ...models.bundles.fetched import Outline
from .readers import Node, Objects, Reader, children, content, inside, together, unless_too_large

# Each level of folders costs one request, whatever their number. The third reaches src/Resources/doc.
LEVELS, FOLDERS_PER_LEVEL = 3, 60
MOST_PAGES, PAGE_CHARACTERS = 8, 4000
MOST_DEFINITIONS, LIST_CHARACTERS = 3, 8000

_TOP_FOLDER = re.compile(r"src|lib|config|docs?|documentation|[A-Z].*")
_NOT_FEATURES = re.compile(r"(?i)\..*|tests?|specs?|vendor|public|assets|translations|templates|views")
# These match a path from the bundle's own folder.
_NAMED = re.compile(r"(?i).*\.(php|md|rst)")
_PAGE = re.compile(r"(?i)(src/)?(resources/)?(docs?|documentation)/.*\.(md|rst)")
_DEFINITION = re.compile(r"(.*/)?(DependencyInjection/Configuration|config/definition|\w+Bundle)\.php")

_OPTION = re.compile(r"""Node\(\s*['"](\w{1,60})['"]""")


def read_outline(objects: Objects, start: Node | None) -> Reader[Outline]:
    """A bundle is indexed without an outline, rather than not at all, if these files cannot be read."""
    with suppress(BadInput, LimitExceeded):
        return (yield from _outline(objects, start)) if start else Outline()
    return Outline()


def _outline(objects: Objects, start: Node) -> Reader[Outline]:
    prefix = inside(start.path, "")
    top = yield from children(objects, start)
    level = [node for node in top if not node.is_folder or _TOP_FOLDER.fullmatch(node.name)]
    names: list[str] = []
    pages: list[str] = []
    definitions: list[str] = []
    for depth in range(LEVELS + 1):
        files = {node.path.removeprefix(prefix): node for node in level if stat.S_ISREG(node.mode)}
        names += [part for path in filter(_NAMED.fullmatch, files) for part in _parts_without_ending(path)]
        its_pages = sorted(filter(_PAGE.fullmatch, files), key=_is_not_a_front_page)
        its_definitions = list(filter(_DEFINITION.fullmatch, files))
        folders = [node for node in level if node.is_folder and not _NOT_FEATURES.fullmatch(node.name)]
        more_pages, more_definitions, *listings = yield from together(
            _texts(objects, [files[path] for path in its_pages[: MOST_PAGES - len(pages)]]),
            _texts(objects, [files[path] for path in its_definitions[: MOST_DEFINITIONS - len(definitions)]]),
            *(children(objects, folder) for folder in folders[:FOLDERS_PER_LEVEL] if depth < LEVELS),
        )
        pages += more_pages
        definitions += more_definitions
        level = [node for listing in listings for node in listing]
    return Outline(
        files=_listed(names),
        options=_listed(name for text in definitions for name in _OPTION.findall(text)),
        docs="\n\n".join(page[:PAGE_CHARACTERS] for page in pages),
    )


def _parts_without_ending(path: str) -> list[str]:
    return path.rpartition(".")[0].split("/")


def _is_not_a_front_page(path: str) -> bool:
    return _parts_without_ending(path)[-1].lower() not in ("index", "readme")


def _texts(objects: Objects, files: list[Node]) -> Reader[list[str]]:
    found = yield from together(*(unless_too_large(content(objects, file)) for file in files))
    return [data.decode(errors="replace") for data in found if data]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))[:LIST_CHARACTERS]
