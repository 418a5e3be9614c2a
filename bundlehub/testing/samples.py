"""A bundle to call a stage with, which needs no broker, database or repository."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from ..models.bundles.bundle import Bundle
from ..models.rows import defaults


def sample_bundle(files: Mapping[str, str | bytes] | None = None, **fields: Any) -> Any:
    """A bundle to call a stage with. It holds these files, and keywords set its other attributes."""
    stored = {path: data.encode() if isinstance(data, str) else data for path, data in (files or {}).items()}

    def read_file(path: str) -> str | None:
        return stored[path].decode(errors="replace") if path in stored else None

    def list_files(folder: str = "") -> list[str]:
        return sorted(
            path for path in stored if f"/{path}".startswith(f"/{folder.strip('/')}/".replace("//", "/"))
        )

    usual = defaults(Bundle) | {
        "id": 1,
        "name": "acme/FooBundle",
        "url": "https://github.com/acme/FooBundle.git",
    }
    usual |= {"work_id": "1:1:test", "head": "0" * 40, "readme": read_file("README.md")}
    usual |= {name: [] for name in ("topics", "keywords", "commits", "tags")}
    readers = {"read_file": read_file, "read_bytes": stored.get, "list_files": list_files}
    return SimpleNamespace(**usual | readers | fields)
