"""Reads the XML files inside a workbook as a stream, within the limits on their size."""

import posixpath
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.parsers import expat

from ...errors import BadInput, LimitExceeded
from ...settings import MB
from .limits import (
    ALWAYS_UNPACKED,
    DEEPEST_XML,
    LARGEST_UNPACKED,
    LONGEST_CELL,
    LONGEST_TAG,
    MOST_EXPANSION,
    too_many,
)

_BYTES_AT_A_TIME = 64 * 1024
_PRONUNCIATION = "rPh"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, expat.ExpatError, EOFError, OSError, RuntimeError),
    *(ValueError, LookupError, ArithmeticError),
)

#: An XML element that has ended: its parent's name, its own, its attributes and its text.
Element = tuple[str, str, dict[str, str], str]


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except (BadInput, LimitExceeded):
        raise
    except _DAMAGE as error:
        raise BadInput(f"it cannot be read as an XLSX workbook ({str(error)[:200]})") from None


class Parts:
    """The files of a workbook's ZIP archive."""

    def __init__(self, path: Path) -> None:
        self.archive, self.packed = zipfile.ZipFile(path), path.stat().st_size
        members = self.archive.infolist()
        self.members = {member.filename.replace("\\", "/").lower(): member for member in members}
        # zipfile stops at the size that a member states, but it unpacks other methods in unlimited steps.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise ValueError("it is packed by a method that spreadsheets do not use")
        unpacked = sum(member.file_size for member in members)
        if unpacked > LARGEST_UNPACKED:
            raise LimitExceeded(f"it unpacks to more than {LARGEST_UNPACKED // MB:,} MB; export it as CSV")
        # Each member answers for itself, so that a picture or other padding allows the XML no more.
        allowed = sum(min(member.file_size, MOST_EXPANSION * member.compress_size) for member in members)
        if unpacked > ALWAYS_UNPACKED + min(allowed, MOST_EXPANSION * self.packed):
            raise LimitExceeded(f"it unpacks to more than {MOST_EXPANSION} times its size; export it as CSV")

    def links(self, part: str) -> Iterator[tuple[str, str, str]]:
        """Yield the id, the kind and the name of each part that this one refers to."""
        folder, name = posixpath.split(part)
        for _, _, link, _ in self.elements(posixpath.join(folder, "_rels", f"{name}.rels"), {"Relationship"}):
            target = posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/").lower()
            yield link["Id"], link["Type"].rpartition("/")[2], target

    def elements(self, part: str, wanted: Collection[str]) -> Iterator[Element]:
        """Yield the elements with these names, each after its children.

        Namespaces are dropped, because Strict Open XML has the same elements in other namespaces.
        """
        ended: list[Element] = []
        ancestors: list[tuple[str, dict[str, str]]] = [("", {})]
        text = ""

        def start(name: str, attributes: dict[str, str]) -> None:
            nonlocal text
            text = ""
            if ancestors[-1][0] == _PRONUNCIATION:  # Its children look like the text that it is a guide to.
                name = _PRONUNCIATION
            ancestors.append((name.rpartition(":")[2] if ":" in name else name, attributes))
            if len(ancestors) > DEEPEST_XML:
                raise too_many("levels of XML", DEEPEST_XML)

        def end(_: str) -> None:
            name, attributes = ancestors.pop()
            if name in wanted:
                ended.append((ancestors[-1][0], name, attributes, text))

        def characters(more: str) -> None:
            nonlocal text
            if len(text := text + more) > LONGEST_CELL:
                raise too_many("characters", LONGEST_CELL, "a cell")

        def doctype(*_: object) -> None:
            raise ValueError("its XML declares a document type")

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = characters, doctype
        if part not in self.members:
            raise ValueError(f"it lacks {part}")
        with self.archive.open(self.members[part]) as file:
            while True:
                data = file.read(_BYTES_AT_A_TIME)
                parser.Parse(data, not data)
                yield from ended
                if not data:
                    return
                ended.clear()
                if file.tell() - parser.CurrentByteIndex > LONGEST_TAG:
                    raise too_many("bytes", LONGEST_TAG, "a tag of its XML")
