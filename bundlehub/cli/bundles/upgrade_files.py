"""Finds and reads the Composer files that the arguments of `upgrade` name."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import click

from ...composer.lock import MAX_BYTES
from ...composer.manifest import load_object, one_line
from ...errors import BadInput, LimitExceeded
from ...settings import get_settings
from ...upgrade import ApplicationFiles


def find_files(path: str) -> tuple[Path, Path | None]:
    """The lock file that a folder or file name stands for, and the composer.json beside it."""
    lock = Path(path, "composer.lock") if Path(path).is_dir() else Path(path)
    # Composer names the lock file after the manifest, whatever that is called.
    beside = [] if path == "-" else [lock.with_suffix(".json"), lock.with_name("composer.json")]
    manifest = next((each for each in beside if each != lock and each.is_file()), None)
    # A lock file by another name, such as /dev/stdin, is the user's own choice.
    for file in filter(None, (lock if lock.suffix == ".lock" else None, manifest)):
        refuse_link(file)
    return lock, manifest


def refuse_link(file: Path) -> None:
    """In an untrusted checkout, a symlink could make us read or overwrite any file on this machine."""
    if file.resolve().parent != file.parent.resolve():
        raise BadInput(f"{file} is a link out of its folder; name a copy, or the file itself")


def read_file(path: Path | str) -> bytes:
    try:
        with click.open_file(str(path), "rb") as file:
            return bytes(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def applications_at(paths: Sequence[str]) -> Iterator[ApplicationFiles]:
    """Each is called what its composer.json says, or by its path if that gives no name of its own."""
    distinct: dict[Path, str] = {}
    for path in paths:
        distinct.setdefault(Path(path, "composer.lock" if Path(path).is_dir() else "").resolve(), path)
    names = {path: _name(path) for path in distinct.values()}
    uses = Counter(names.values())
    for path, own_name in names.items():
        name = own_name if own_name and uses[own_name] == 1 else str(Path(path))
        try:
            lock, manifest = find_files(path)
            yield ApplicationFiles(
                name, read_file(lock), read_file(manifest) if manifest else None, lock.parent
            )
        except BadInput as error:
            yield ApplicationFiles(name, b"", None, problem=str(error))


def _name(path: str) -> str | None:
    with suppress(BadInput, LimitExceeded):
        if manifest := find_files(path)[1]:
            fields = load_object("composer.json", read_file(manifest), get_settings().limits.json_depth)
            return one_line(fields.get("name"))
    return None
