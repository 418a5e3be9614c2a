"""Looks for the class that makes a repository a bundle, where composer.json does not say that it is one."""

import re

from .readers import Node, Objects, Reader, children, content, together, unless_too_large

_MAX_DEPTH = 5  # As in src/Vendor/Bundle/Area/FooBundle.
_MAX_BREADTH = 20
_NOT_OWN = re.compile(
    r"(?i)tests?|testing|specs?|fixtures?|examples?|demos?|vendor|resources|docs?|app(bundle|lication)?"
)
_PROMISING = re.compile(r"(?i)symfony|bundle")

_COMMENT_OR_STRING = re.compile(
    r"""(?s)/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*|'(?:\\.|[^'\\])*+'?|"(?:\\.|[^"\\])*+"?"""
)
_NAMESPACE = re.compile(r"\bnamespace\s+([\w\\]+)")
_USE = re.compile(r"\buse\s+([\w\\\s,]++)(?:\{([\w\\\s,]++)\}\s*)?;")
_CLASS = re.compile(r"\b(abstract\s++)?class\s++(\w++)\s++((?:extends|implements)\s[\w\\\s,]++)")
_SYMFONY_BASE = re.compile(
    r"Symfony\\(Component\\HttpKernel|Component\\DependencyInjection|Framework|Foundation)"
    r"\\(Bundle\\|Kernel\\)?(Bundle|AbstractBundle|BundleInterface)"
)
# A class of another bundle, or the base class of a platform such as Sylius or Pimcore.
_OTHER_BASE = re.compile(r"(?!Symfony\\Component\\)[\w\\]*Bundle\\(\w+\\)*\w*Bundle")


def find_bundle_class(objects: Objects, top: list[Node], application: bool) -> Reader[str | None]:
    nodes = top
    folders = [node for node in top if node.name in ("src", "lib") or node.name[:1].isupper()]
    if holds_classes(top):
        folders = [node for node in folders if node.name.islower()]
    for _ in range(_MAX_DEPTH + 1):
        files = [node for node in nodes if node.name.endswith("Bundle.php") and not node.is_folder]
        files = [file for file in files if file.name != "AppBundle.php"][:_MAX_BREADTH]
        verdicts = yield from together(*(unless_too_large(_is_bundle(objects, file)) for file in files))
        for file, verdict in zip(files, verdicts, strict=True):
            if verdict:
                return file.path
        if application:  # The bundles in an application's subfolders are parts of it, not packages.
            return None
        folders = [node for node in folders if node.is_folder and not _NOT_OWN.fullmatch(node.name)]
        folders.sort(key=lambda node: not _PROMISING.search(node.path))
        listings = yield from together(*(children(objects, folder) for folder in folders[:_MAX_BREADTH]))
        listings = [listing for listing in listings if not is_package(listing)]
        nodes = [node for listing in listings for node in listing]
        # PSR-0 nests folders that hold no code, so we descend through those. A bundle class below a folder
        # that does hold code is only a library's Symfony integration.
        folders = [node for listing in listings if not holds_classes(listing) for node in listing]
    return None


def is_package(nodes: list[Node]) -> bool:
    return any(node.name == "composer.json" and not node.is_folder for node in nodes)


def holds_classes(nodes: list[Node]) -> bool:
    return any(node.name.endswith(".php") and node.name[0].isupper() for node in nodes)


def _is_bundle(objects: Objects, file: Node) -> Reader[bool]:
    code = _COMMENT_OR_STRING.sub(" ", (yield from content(objects, file))[:20_000].decode("latin-1"))
    namespace = found[1] if (found := _NAMESPACE.search(code)) else ""
    imports = _imports(code)
    for abstract, name, parents in _CLASS.findall(code):
        if abstract or f"{name}.php" != file.name:
            continue
        for parent in re.findall(r"[\w\\]+", parents):
            first, slash, rest = parent.partition("\\")
            full = imports.get(first, f"{namespace}\\{first}") + slash + rest if first else rest
            foreign = not full.startswith(f"{namespace}\\")
            if _SYMFONY_BASE.fullmatch(full.lstrip("\\")) or (foreign and _OTHER_BASE.fullmatch(full[:200])):
                return True
    return False


def _imports(code: str) -> dict[str, str]:
    imports = {}
    for start, group in _USE.findall(code):
        for words in filter(None, map(str.split, (group or start).split(","))):
            full = (start.strip() if group else "") + words[0]
            imports[words[-1].rpartition("\\")[2]] = full.lstrip("\\")
    return imports
