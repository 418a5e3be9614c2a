"""What we read from a composer.json. A field of the wrong type counts as absent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import BadInput, LimitExceeded
from ..jsontext import load_json
from .symfony import Requirements

MAX_KEYWORDS = 50

_NAME = re.compile(r"[a-z0-9]++(?:[_.-][a-z0-9]++)*+/[a-z0-9]++(?:(?:--|[_.-])[a-z0-9]++)*+")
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


def parse_manifest(data: bytes, max_depth: int) -> Manifest:
    return manifest_from(load_object("composer.json", data, max_depth))


def load_object(file_name: str, data: bytes, max_depth: int) -> dict[str, Any]:
    try:
        fields = load_json(data, max_depth)
    except (BadInput, LimitExceeded) as error:
        raise type(error)(f"{file_name} is {error}") from None
    if not isinstance(fields, dict):
        raise BadInput(f"{file_name} must hold a JSON object, in {{braces}}")
    return fields


def manifest_from(fields: Mapping[str, Any]) -> Manifest:
    """Read a composer.json's object, or a lock file's entry, which has the same fields."""
    require = _links(fields.get("require"))
    kind, homepage = one_line(fields.get("type")), one_line(fields.get("homepage"), 2000)
    abandoned = fields.get("abandoned")
    return Manifest(
        name=_package_name(fields.get("name")),
        type=kind and kind.lower(),
        description=one_line(fields.get("description"), 2000),
        homepage=homepage if homepage and homepage.lower().startswith(("https://", "http://")) else None,
        keywords=_words(fields.get("keywords")),
        license=one_line(" OR ".join(_words(fields.get("license")))),
        abandoned=abandoned is True or (one_line(abandoned) or "false").lower() != "false",
        replacement=_package_name(abandoned),
        php=one_line(require.get("php") or require.get("php-64bit")),
        symfony=Requirements.from_links(require, _links(fields.get("conflict"))),
    )


def one_line(value: Any, limit: int = 200) -> str | None:
    """JSON can spell a NUL, a terminal's escape or half a character, which we could not store or print."""
    return _UNPRINTABLE.sub(" ", value[:limit]).strip() or None if isinstance(value, str) else None


def _package_name(value: Any) -> str | None:
    name = value.strip().lower() if isinstance(value, str) else ""
    return name if len(name) <= 200 and _NAME.fullmatch(name) else None


def _words(value: Any) -> tuple[str, ...]:
    values = value[:MAX_KEYWORDS] if isinstance(value, list) else [value]
    return tuple(dict.fromkeys(filter(None, map(one_line, values))))


def _links(value: Any) -> dict[str, str]:
    pairs = value.items() if isinstance(value, dict) else ()
    return {package.lower(): constraint for package, constraint in pairs if isinstance(constraint, str)}
