"""Takes credentials out of an application's Composer files, so that they can be stored."""

import json
import re
from typing import Any

from .lock import Lock, content_hash

# Composer takes logins, headers and passphrases under these keys, and a script may hold anything.
_SECRET_KEYS = frozenset(("options", "transport-options", "http-basic", "p4password", "scripts"))
_HARMLESS_CONFIG = ("platform", "audit", "policy")
# A user's name may be a token too. Only git's own is kept, since an SSH address needs it.
_LOGIN = re.compile(r"(?<=://)(?!git@[^/@]*(?:/|$))[^/]*@|^[^/@:\s]+:[^/\s]*@(?=[^/\s]+:)")
_QUERY = re.compile(r"\?\S*")


def scrubbed_files(manifest: dict[str, Any] | None, lock: Lock) -> tuple[bytes | None, bytes]:
    """composer.json and composer.lock. If the lock file was written for this composer.json, it still is."""
    locked = _scrubbed(lock.fields)
    if manifest is None:
        return None, _encoded(locked)
    clean = _scrubbed(manifest)
    if isinstance(config := clean.pop("config", None), dict):
        clean["config"] = {key: config[key] for key in _HARMLESS_CONFIG if key in config}
    if lock.was_written_for(manifest):
        locked["content-hash"] = content_hash(clean)
    return _encoded(clean), _encoded(locked)


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {_scrubbed(key): _scrubbed(each) for key, each in value.items() if key not in _SECRET_KEYS}
    if isinstance(value, list):
        return list(map(_scrubbed, value))
    if isinstance(value, str):
        text = _LOGIN.sub("", value)
        return _QUERY.sub("", text) if "://" in text else text
    return value


def _encoded(fields: Any) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()
