"""The user's credentials for Composer repositories, from the places where Composer keeps them.

An application's own files are never a source of credentials, since they may be a stranger's.
"""

import os
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ...composer.manifest import load_object
from ...errors import BadInput
from ...models.bundles.references import host_of
from ...settings import Settings

Headers = dict[str, str]
Credentials = dict[str, Headers]  # The headers to send, by host.


def _basic(login: str) -> Headers:
    return {"authorization": f"Basic {b64encode(login.encode()).decode()}"}


def _bearer(token: Any) -> Headers:
    return {"authorization": "Bearer " + (token["token"] if isinstance(token, dict) else token)}


def _gitlab(token: Any) -> Headers:
    if isinstance(token, dict):
        return _basic(token["username"] + ":" + token["token"])
    return {"private-token": token.strip()}


def _custom(lines: Any) -> Headers:
    return {name.strip().lower(): value.strip() for name, value in (line.split(":", 1) for line in lines)}


# The sections of auth.json. If several name one host, Composer takes the last of this order.
_SECTIONS: dict[str, Callable[[Any], Headers]] = {
    "gitlab-oauth": _bearer,
    "gitlab-token": _gitlab,
    "http-basic": lambda login: _basic(login["username"] + ":" + login["password"]),
    "bearer": _bearer,
    "custom-headers": _custom,
}


def read_credentials(settings: Settings) -> Credentials:
    """A login in a setting's URL stands above COMPOSER_AUTH, and that above auth.json."""
    file, found = _composer_home() / "auth.json", Credentials()
    try:
        saved = file.read_bytes() if file.is_file() else b""
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    for place, data in ((str(file), saved), ("COMPOSER_AUTH", os.fsencode(os.getenv("COMPOSER_AUTH", "")))):
        if data.strip():
            found |= _parsed(place, data, settings.limits.json_depth)
    for url in (settings.packagist_url, *settings.composer_repositories):
        if login := urlsplit(url).netloc.rpartition("@")[0]:
            found[host_of(url)] = _basic(unquote(login))
    return found


def _parsed(place: str, data: bytes, max_depth: int) -> Credentials:
    """No message quotes the data."""
    try:
        sections = load_object(place, data, max_depth)
    except BadInput:
        raise BadInput(f"{place} must hold a JSON object, as Composer's auth.json does") from None
    found = Credentials()
    for section, headers_of in _SECTIONS.items():
        try:
            for host, value in (sections.get(section) or {}).items():
                headers = found[host.lower()] = headers_of(value)
                if not all(text.isascii() and text.isprintable() for text in (*headers, *headers.values())):
                    raise ValueError
        except (AttributeError, KeyError, TypeError, ValueError):
            raise BadInput(f'{place}: "{section}" is not in the form that Composer expects') from None
    return found


def _composer_home() -> Path:
    if home := os.getenv("COMPOSER_HOME"):
        return Path(home)
    modern = Path(os.getenv("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "composer")
    return modern if os.path.isdir(modern) else Path(os.path.expanduser("~/.composer"))
