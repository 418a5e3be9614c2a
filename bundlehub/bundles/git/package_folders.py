"""Finds the folders of a monorepo that have a composer.json of their own."""

import re
from contextlib import suppress

from ...composer.manifest import load_object
from ...errors import BadInput, LimitExceeded
from ...models.bundles.references import FOLDER
from ...settings import Limits
from .bundle_class import holds_classes, is_package
from .readers import Node, Objects, Reader, children, together

MAX_DEPTH = 5
MAX_BREADTH = 1000

_USUAL_PLACES = ("packages", "bundles")
# Fixtures, examples, other people's code, and folders that are large and hold no package.
_PASSED_OVER = re.compile(
    r"(?i)[._].*|tests?|testing|e2e|specs?|(.*[_-])?fixtures?|stubs?|skeletons?|templates?"
    r"|(examples?|samples?|demos?)([_-]apps?)?|playground|sandbox|docs?|documentation"
    r"|vendors?|vendor-bin|node_modules|(third|3rd)[_-]?party|externals?"
    r"|resources|assets|public|web|var|cache|config|translations"
)


def find_packages(objects: Objects, root: Node, *, only_usual_places: bool) -> Reader[list[Node]]:
    """Search level by level. Below a package or a folder of classes, only packages/ and bundles/ count."""
    packages: list[Node] = []
    folders = _subfolders((yield from children(objects, root)), only_usual_places)
    for _ in range(MAX_DEPTH):
        level, folders = folders[:MAX_BREADTH], []
        listings = yield from together(*(children(objects, folder) for folder in level))
        for folder, listing in zip(level, listings, strict=True):
            if is_package(listing):
                packages.append(folder)
            folders += _subfolders(listing, is_package(listing) or holds_classes(listing))
    return sorted(packages)


def gathers_packages(composer_json: bytes | None, limits: Limits) -> bool:
    """Whether a root's composer.json looks like the sum of several.

    Such a file replaces other packages, or loads its classes from no folder or from several.
    """
    with suppress(BadInput, LimitExceeded):
        fields = load_object("composer.json", composer_json or b"{}", limits.json_depth)
        autoload = fields.get("autoload")
        rules = autoload.values() if isinstance(autoload, dict) else ()
        paths = [path for rule in rules if isinstance(rule, dict) for path in rule.values()]
        return bool(fields.get("replace")) or len(paths) != 1 or not isinstance(paths[0], str)
    return True


def _subfolders(listing: list[Node], only_usual_places: bool) -> list[Node]:
    return [
        node
        for node in listing
        if node.is_folder and FOLDER.fullmatch(node.path) and not _PASSED_OVER.fullmatch(node.name)
        if not only_usual_places or node.name.lower() in _USUAL_PLACES
    ]
