"""What we read from a composer.json. A field of the wrong type counts as absent."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import BadInput, LimitExceeded
from ..jsontext import load_json
from .links import Links, is_package_name, is_refused, links_in
from .symfony import Requirements

MAX_KEYWORDS = 50

_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


@dataclass(frozen=True, slots=True)
class Manifest:
    name: str | None = None
    type: str | None = None
    description: str | None = None
    homepage: str | None = None
    keywords: tuple[str, ...] = ()
    license: str | None = None
    abandoned: bool = False
    replacement: str | None = None
    php: str | None = None
    symfony: Requirements = Requirements()
    readme: str | None = None  # A path from the repository's root.
    links: Links = field(default=Links(), hash=False)
    version: str | None = None
    branch_aliases: Mapping[str, str] = field(default_factory=dict, hash=False)
    flaw: str | None = None  # Why Composer would not load it. It completes "Its composer.json ...".


def parse_manifest(data: bytes, max_depth: int) -> Manifest:
    fields = load_object("composer.json", data, max_depth)
    return replace(_manifest(fields), flaw=_flaw(data, fields))


def load_object(file_name: str, data: bytes, max_depth: int) -> dict[str, Any]:
    try:
        fields = load_json(data, max_depth)
    except (BadInput, LimitExceeded) as error:
        raise type(error)(f"{file_name} is {error}") from None
    if not isinstance(fields, dict):
        raise BadInput(f"{file_name} must hold a JSON object, in {{braces}}")
    return fields


def _manifest(fields: Mapping[str, Any]) -> Manifest:
    links, readme, version = Links.of(fields), one_line(fields.get("readme"), 1000), fields.get("version")
    kind, (abandoned, replacement) = one_line(fields.get("type")), abandonment(fields.get("abandoned"))
    return Manifest(
        name=_package_name(fields.get("name")),
        type=kind and kind.lower(),
        description=one_line(fields.get("description"), 2000),
        homepage=web_address(fields.get("homepage")),
        keywords=_words(fields.get("keywords")),
        license=one_line(" OR ".join(_words(fields.get("license")))),
        abandoned=abandoned,
        replacement=replacement,
        php=one_line(links.require.get("php") or links.require.get("php-64bit")),
        symfony=Requirements.from_links(links.require, links.conflict),
        readme=(readme or "").removeprefix("./").lstrip("/") or None,
        links=links,
        version=None if version is None else one_line(str(version)) or "",
        branch_aliases=links_in(dig(fields, "extra", "branch-alias")),
    )


def abandonment(value: Any) -> tuple[bool, str | None]:
    """Whether `abandoned` says so, and the replacement that it names."""
    return value is True or (one_line(value) or "false").lower() != "false", _package_name(value)


def web_address(value: Any) -> str | None:
    address = one_line(value, 2000)
    return address if address and address.lower().startswith(("https://", "http://")) else None


def objects_in(value: Any) -> list[dict[str, Any]]:
    """The JSON objects in a list, or in an object, which is how PHP writes a list with gaps or names."""
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [member for member in members if isinstance(member, dict)]


def dig(value: Any, *keys: str) -> Any:
    """What lies under these keys of nested objects, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def one_line(value: Any, limit: int = 200) -> str | None:
    """Clean a text for storing and printing. JSON can hold NULs, terminal escapes and lone surrogates."""
    return _UNPRINTABLE.sub(" ", value[:limit]).strip() or None if isinstance(value, str) else None


def _flaw(data: bytes, fields: dict[str, Any]) -> str | None:
    if json.detect_encoding(data) != "utf-8":
        return "has a byte order mark or is not UTF-8"
    try:
        if b"\\u" in data:
            json.dumps(fields, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return "spells half a character"
    if not fields:
        return "is empty"
    for kind in (*Links._fields, "require-dev"):
        for package, constraint in links_in(fields.get(kind)).items():
            if is_refused(constraint):
                return f"has an invalid constraint on {one_line(package)}"
    for key, parts in (("source", ("type", "url", "reference")), ("dist", ("type", "url"))):
        if fields.get(key) is not None and any(dig(fields, key, part) is None for part in parts):
            return f"has an incomplete {key}"
    return None


def _package_name(value: Any) -> str | None:
    name = value.strip().lower() if isinstance(value, str) else ""
    return name if is_package_name(name) else None


def _words(value: Any) -> tuple[str, ...]:
    values = value[:MAX_KEYWORDS] if isinstance(value, list) else [value]
    return tuple(dict.fromkeys(filter(None, map(one_line, values))))
