"""Git's protocol 2 over HTTP, which can ask for single objects.

dulwich's `fetch_pack` is not used because it requests the server's capabilities and refs before each fetch. A
first visit would take 9 requests instead of 4, and an unchanged repository 2 instead of 1. The "greeting"
below is that first request, `GET info/refs`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from types import SimpleNamespace
from typing import Any

from dulwich.client import AbstractHttpGitClient, GitClient, read_pkt_refs_v1
from dulwich.errors import GitProtocolError
from dulwich.protocol import Protocol, pkt_line

from ...errors import RepositoryNotFound
from ...models.bundles.fetched import Refs
from ...settings import Settings
from ..http.transport import Gate, origin_of
from .cache import cache_folder, name_for, write_whole
from .client import Server, Write, check_format, refs_from, tip_for, tips_by_target
from .errors import Garbled, complaint
from .http import HttpChannel

MAX_SHALLOW = 10_000

_DELIMITER = b"0001"
_PACK, _FATAL = b"\x01", b"\x03"


class HttpServer(Server):
    """Speaks protocol 2 itself, and falls back to dulwich for a host that knows only protocol 0."""

    def __init__(self, channel: HttpChannel, settings: Settings, gate: Gate) -> None:
        super().__init__(channel.url, settings.limits, gate)
        self._channel = channel
        self._greeted = False
        self._listed: Refs | None = None  # Protocol 0 lists the refs in its greeting.
        # We remember which hosts support filters, and skip the greeting for them.
        self._memo = cache_folder(settings) / "filtering-hosts" / name_for(origin_of(channel.url))
        self._speaks_2 = self._filters = self._memo.exists()

    @property
    def filters(self) -> bool:
        """Whether single objects can be asked for."""
        if not self._greeted and not self._filters:
            self.greet()
        return self._filters

    @property
    def speaks_2(self) -> bool:
        return self.filters or self._speaks_2

    def refs(self) -> Refs:
        if self._filters and not self._greeted:
            with suppress(Garbled, RepositoryNotFound):  # On an error, greet and try again.
                return self._list_refs()
        if not self._greeted:
            self.greet()
        return self._listed or self._list_refs()

    def fetch_some(self, ids: Iterable[bytes], write: Write, options: Sequence[bytes]) -> set[bytes]:
        """Write a pack, and return the commits at which the server cut the history off."""
        wants = [b"want " + sha for sha in sorted(ids)]
        shallow: set[bytes] = set()
        with self._ask(b"fetch", b"ofs-delta", b"no-progress", *wants, *options, b"done") as lines:
            for line in lines:
                if line.startswith(_PACK):
                    write(line[1:])
                elif line.startswith(b"shallow ") and len(shallow) < MAX_SHALLOW:
                    shallow.add(line[8:48])
        return shallow

    def fetch_all(self, ids: Iterable[bytes], write: Write, haves: list[bytes]) -> set[bytes]:
        if self._speaks_2:
            return self.fetch_some(ids, write, [b"have " + sha for sha in haves])
        return super().fetch_all(ids, write, haves)

    def fetch_tip(self, commit: bytes, write: Write) -> None:
        if not self._greeted:
            self.greet()
        if self._speaks_2:
            self._list_refs()
            self.fetch_some([tip_for(commit, self.tips)], write, [b"deepen 1"])
        else:
            super().fetch_tip(commit, write)

    def greet(self) -> None:
        """Ask the server for its capabilities, ignoring what we remembered about the host."""
        with self._ask(None) as lines:
            first = next(lines, b"")
            self._greeted, self._speaks_2, self._listed = True, first.strip() == b"version 2", None
            if self._speaks_2:
                features = {word for line in lines for word in line.removeprefix(b"fetch=").split()}
            else:
                refs, features = read_pkt_refs_v1(chain([first], lines) if first else lines)
            check_format(b"object-format=sha256" in features)
        if not self._speaks_2:
            self.tips = tips_by_target(refs)
            self._listed = refs_from(refs.items(), _after(b"symref=HEAD:", features), self._limits)
        self._filters = self._speaks_2 and features >= {b"filter", b"shallow"}
        with suppress(OSError):  # The memo only saves a request.
            if self._filters:
                self._memo.parent.mkdir(exist_ok=True)
                write_whole(self._memo, b"")
            else:
                self._memo.unlink(missing_ok=True)

    def _list_refs(self) -> Refs:
        refs, peeled, branch = {}, {}, None
        with self._ask(
            b"ls-refs", b"symrefs", b"peel", b"ref-prefix HEAD", b"ref-prefix refs/tags/"
        ) as lines:
            for sha, name, *attributes in map(bytes.split, lines):
                refs[name], peeled[name + b"^{}"] = sha, _after(b"peeled:", attributes)
                branch = _after(b"symref-target:", attributes) if name == b"HEAD" else branch
                if len(refs) > self._limits.tags + 1:
                    break
        self.tips = tips_by_target(refs | peeled)
        return refs_from(refs.items(), branch, self._limits)

    @contextmanager
    def _ask(self, command: bytes | None, *arguments: bytes) -> Iterator[Iterator[bytes]]:
        body = command and _framed(b"command=" + command) + _DELIMITER + _framed(*arguments) + pkt_line(None)
        with self._gate(), self._channel.request(body) as read:
            try:
                yield _lines(Protocol(read, lambda _: None, report_activity=self._count), command == b"fetch")
            except (GitProtocolError, ValueError):
                raise Garbled("the server's answer broke off, or is not git's protocol") from None

    def _connect(self, stack: ExitStack, thin_packs: bool) -> tuple[GitClient, str]:
        """dulwich's requests go through our channel too, which guards the address and the token."""
        channel, count = self._channel, self._count

        class Client(AbstractHttpGitClient):
            def _http_request(
                self, url: str, headers: Any = None, data: Any = None, *_: Any, **__: Any
            ) -> Any:
                read = stack.enter_context(channel.request(data))
                kind = "application/x-git-upload-pack-result"
                reply = SimpleNamespace(content_type=kind, redirect_location=None, close=lambda: None)

                def counted(size: int) -> bytes:
                    count(len(data := read(size)), "read")
                    return data

                return reply, counted

        return Client(channel.url, thin_packs=thin_packs), ""


def _lines(wire: Protocol, until_pack: bool) -> Iterator[bytes]:
    """The lines up to the next flush or, in the reply to a fetch, up to the end of the pack."""
    while (line := wire.read_pkt_line()) is not None or until_pack:
        if line is None:
            continue
        if line.startswith((b"ERR ", _FATAL)):
            raise complaint(line.removeprefix(b"ERR ").decode(errors="replace"))
        if line.startswith(b"# service="):  # A banner, with a flush of its own.
            wire.read_pkt_line()
            continue
        until_pack = until_pack and not line.startswith(_PACK)
        yield line


def _after(prefix: bytes, words: Iterable[bytes]) -> bytes | None:
    return next((word.removeprefix(prefix) for word in words if word.startswith(prefix)), None)


def _framed(*lines: bytes) -> bytes:
    return b"".join(pkt_line(line + b"\n") for line in lines)
