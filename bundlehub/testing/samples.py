"""A bundle to call a stage with, which needs no broker, database or repository."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..bundles.records import Tag
from ..bundles.view import BundleView
from ..clock import now
from ..errors import BadInput
from ..models.bundles.bundle import Bundle
from ..models.rows import defaults

Files = Mapping[str, str | bytes]

_COMMIT = "0" * 40


def sample_bundle(
    files: Files | None = None, *, releases: Mapping[str, Files] | None = None, **fields: Any
) -> BundleView:
    """A bundle to call a stage with. Keywords set its attributes.

    Its default branch holds `files`. `releases` gives each tag's name and its files, and all are new tags.
    """
    return _Sample({None: files or {}, **(releases or {})}, fields)


class _Sample(BundleView):
    def __init__(self, files_by_ref: Mapping[Any, Files], fields: Mapping[str, Any]) -> None:
        self._files_by_ref = files_by_ref
        tags = [
            Tag(name, name.lstrip("v"), None, _COMMIT, now(), None, (), ()) for name in files_by_ref if name
        ]
        usual = defaults(Bundle) | {"id": 1, "name": "acme/FooBundle", "work_id": "1:1:test", "head": _COMMIT}
        usual |= {"url": "https://github.com/acme/FooBundle.git", "readme": self.read_file("README.md")}
        usual |= {
            "topics": [],
            "keywords": [],
            "commits": [],
            "tags": tags,
            "new_tags": fields.get("tags", tags),
        }
        vars(self).update(usual | dict(fields))

    def read_bytes(self, path: str, ref: str | None = None) -> bytes | None:
        data = self._files(ref).get(path)
        return data.encode() if isinstance(data, str) else data

    def list_files(self, folder: str = "", ref: str | None = None) -> list[str]:
        return sorted(path for path in self._files(ref) if Path(folder.strip("/")) in Path(path).parents)

    @contextmanager
    def checkout(self, ref: str | None = None) -> Iterator[Path]:
        with TemporaryDirectory() as folder:
            for path in self._files(ref):
                (file := Path(folder, path)).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(self.read_bytes(path, ref) or b"")
            yield Path(folder)

    def _files(self, ref: str | None) -> Files:
        if ref not in self._files_by_ref:
            raise BadInput(f"{self.name} has no tag {ref!r}; give it one with releases=")
        return self._files_by_ref[ref]
