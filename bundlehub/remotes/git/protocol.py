"""The two things that we ask of a server, its refs and a pack, in git's protocols 2 and 0."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Protocol

from dulwich import protocol as wire
from dulwich.errors import GitProtocolError

from ...errors import BadInput, LimitExceeded, RepositoryNotFound
from ...redaction import printable, redact
from ...settings import MB, get_settings
from ..facts import Refs
from .cache import cache_folder, name_for, write_whole
from .errors import Garbled, Refused
from .refs import RefList

MAX_SHALLOW = 10_000

_FILTERING = (b"filter", b"shallow")
_SHA256 = b"object-format=sha256"
_DELIMITER = b"0001"
_PACK, _FATAL = b"\x01", b"\x03"
_MISSING = re.compile(
    r"(?i)repository not (found|exported)|no such repository|not appear to be a git repository"
    r"|could not be found|repository does not exist|(access|permission) denied"
)


class Channel(Protocol):
    origin: str | None  # Set where a command needs no greeting before it.

    def request(self, body: bytes | None) -> AbstractContextManager[Callable[[int], bytes]]: ...

    def close(self) -> None: ...


def means_missing(complaint: str) -> bool:
    return bool(_MISSING.search(complaint))


class Server:
    """A conversation about one repository."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._received = 0
        self._greeted = False
        self._listed: Refs | None = None  # Protocol 0 lists the refs in its greeting.
        self._shallow: set[bytes] = set()
        self._version = 0
        self._features: set[bytes] = set()
        self._memo: Path | None = None
        if channel.origin:
            self._memo = cache_folder() / "filtering-hosts" / name_for(channel.origin)
            if self._memo.exists():
                self._version, self._features = 2, set(_FILTERING)

    @property
    def filters(self) -> bool:
        """Whether single objects can be asked for."""
        if not self._greeted and not self._features:
            self.greet()
        return self._version == 2 and self._features.issuperset(_FILTERING)

    def refs(self) -> Refs:
        if self._features and not self._greeted:
            with suppress(Garbled, RepositoryNotFound):  # Only an answer to a greeting is believed.
                return self._list_refs()
        if not self._greeted or (self._version == 0 and not self._listed):
            self.greet()
        return self._listed or self._list_refs()

    def fetch_some(
        self, ids: Iterable[bytes], write: Callable[[bytes], int], options: Sequence[bytes]
    ) -> set[bytes]:
        """Write a pack, and return the commits at which the server cut the history off."""
        wants = [b"want " + sha for sha in sorted(ids)]
        with self._ask(_command(b"fetch", b"ofs-delta", b"no-progress", *wants, *options, b"done")) as lines:
            return _receive(lines, write)

    def fetch_all(
        self, ids: Iterable[bytes], write: Callable[[bytes], int], haves: list[bytes]
    ) -> set[bytes]:
        """The same with no filter, for the ids in the refs that have just been listed."""
        offers = [b"have " + sha for sha in haves]
        if self._version == 2:
            return self.fetch_some(ids, write, offers)
        if not self._listed:
            self.greet()
        self._listed = None
        # No pack is thin when nothing is offered, and some servers insist on the word.
        asked = {b"side-band-64k", b"ofs-delta", b"no-progress"} | (set() if haves else {b"thin-pack"})
        first, *rest = (b"want " + sha for sha in sorted(ids))
        wants = _framed(b" ".join([first, *sorted(asked & self._features)]), *rest)
        with self._ask(wants + wire.pkt_line(None) + _framed(*offers, b"done")) as lines:
            return _receive(lines, write) | self._shallow

    def _list_refs(self) -> Refs:
        found = RefList()
        with self._ask(
            _command(b"ls-refs", b"symrefs", b"ref-prefix HEAD", b"ref-prefix refs/tags/")
        ) as lines:
            for line in lines:
                sha, name, *attributes = _words(line)
                found.add(name, sha)
                for attribute in attributes:
                    if name == b"HEAD" and attribute.startswith(b"symref-target:"):
                        found.branch = attribute.partition(b":")[2]
        return found.refs()

    def greet(self) -> None:
        """Start afresh, trusting neither the connection nor what was remembered of the host."""
        self._listed = None
        with self._ask(None) as lines:
            first = next(lines, b"")
            if first.startswith(b"# service="):
                next(lines, None)
                lines = self._section()
                first = next(lines, b"")
            self._greeted, self._version = True, 2 if first.strip() == b"version 2" else 0
            if self._version == 2:
                offered = (word for line in lines for word in line.removeprefix(b"fetch=").split())
                self._features = {word for word in offered if word in (*_FILTERING, _SHA256)}
                self._check_format()
            else:
                self._listed = self._old_refs(chain([first], lines) if first else lines)
        if self._memo and not self.filters:
            self._memo.unlink(missing_ok=True)
        elif self._memo and not self._memo.exists():
            self._memo.parent.mkdir(exist_ok=True)
            write_whole(self._memo, b"")

    def _old_refs(self, lines: Iterator[bytes]) -> Refs:
        found = RefList()
        for line in lines:
            line, _, features = line.partition(b"\0")
            if features:
                self._features = set(features.split())
                self._check_format()
            sha, name, *_ = _words(line)
            if sha == b"shallow" and len(self._shallow) < MAX_SHALLOW:
                self._shallow.add(name[:40])
            elif sha != b"version":
                found.add(name, sha)
        for feature in self._features:
            if feature.startswith(b"symref=HEAD:"):
                found.branch = feature.partition(b":")[2]
        return found.refs()

    def _check_format(self) -> None:
        if _SHA256 in self._features:
            raise BadInput("the repository uses SHA-256 ids; clone it and add the local path instead")

    @contextmanager
    def _ask(self, body: bytes | None) -> Iterator[Iterator[bytes]]:
        with self._channel.request(body) as read:
            self._wire = wire.Protocol(read, lambda _: None, report_activity=self._count)
            try:
                yield self._section(through_delimiters=bool(body and b"want " in body))
            except GitProtocolError:
                raise Garbled("the server's answer broke off, or is not git's protocol") from None

    def _section(self, through_delimiters: bool = False) -> Iterator[bytes]:
        """The lines up to the next flush or, in the reply to a fetch, up to the end of the pack."""
        while (line := self._wire.read_pkt_line()) is not None or through_delimiters:
            if line is None:
                continue
            if line.startswith((b"ERR ", _FATAL)):
                text = printable(redact(line.removeprefix(b"ERR ").decode(errors="replace")))[:200]
                raise (RepositoryNotFound if means_missing(text) else Refused)(f"the server says: {text}")
            through_delimiters = through_delimiters and not line.startswith(_PACK)
            yield line

    def _count(self, size: int, _: str) -> None:
        self._received += size
        if self._received > (limit := get_settings().limits.pack_mb) * MB:
            raise LimitExceeded(
                f"the repository sends more than {limit:g} MB; raise limits.pack_mb to fetch it"
            )


def _receive(lines: Iterator[bytes], write: Callable[[bytes], int]) -> set[bytes]:
    shallow: set[bytes] = set()
    for line in lines:
        if line.startswith(_PACK):
            write(line[1:])
        elif line.startswith(b"shallow ") and len(shallow) < MAX_SHALLOW:
            shallow.add(line[8:48])
    return shallow


def _words(line: bytes) -> list[bytes]:
    if len(words := line.rstrip(b"\n").split(b" ")) < 2:
        raise Garbled("the server's list of refs is not git's protocol")
    return words


def _framed(*lines: bytes) -> bytes:
    return b"".join(wire.pkt_line(line + b"\n") for line in lines)


def _command(name: bytes, *arguments: bytes) -> bytes:
    return _framed(b"command=" + name) + _DELIMITER + _framed(*arguments) + wire.pkt_line(None)
