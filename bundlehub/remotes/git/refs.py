"""Keeps the default branch and the tags out of a stream of refs."""

import re

from ...errors import EmptyRepository, LimitExceeded
from ...settings import get_settings
from ..facts import Refs
from .errors import Garbled

MAX_NAME = 1000
OBJECT_ID = re.compile(rb"[0-9a-f]{40}|[0-9a-f]{64}")


class RefList:
    def __init__(self) -> None:
        self.branch = b"HEAD"  # Where HEAD is detached, or the server does not say.
        self._head: str | None = None
        self._tags: dict[str, str] = {}

    def add(self, name: bytes, sha: bytes) -> None:
        if not OBJECT_ID.fullmatch(sha):
            raise Garbled("the server's list of refs is not git's protocol")
        if name == b"HEAD":
            self._head = sha.decode()
        elif name.startswith(b"refs/tags/") and not name.endswith(b"^{}"):
            self._tags[_text(name.removeprefix(b"refs/tags/"))] = sha.decode()
            if len(self._tags) > (limit := get_settings().limits.tags):
                raise LimitExceeded(
                    f"the repository has more than {limit:,} tags; raise limits.tags to index it"
                )

    def refs(self) -> Refs:
        if not self._head:
            raise EmptyRepository("the repository has no commit on its default branch")
        return Refs(
            _text(self.branch.removeprefix(b"refs/heads/")), self._head, dict(sorted(self._tags.items()))
        )


def tips_of(refs: Refs) -> list[bytes]:
    """The distinct ids in the refs, the head first."""
    return [sha.encode() for sha in dict.fromkeys([refs.head, *reversed(refs.tags.values())])]


def _text(name: bytes) -> str:
    """No ref has a backslash of its own, so names that are not UTF-8 stay distinct."""
    if len(name) > MAX_NAME:
        raise LimitExceeded(f"the repository has a ref whose name is longer than {MAX_NAME:,} bytes")
    return name.replace(b"\0", rb"\x00").decode(errors="backslashreplace")
