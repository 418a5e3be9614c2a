"""Lists a server's refs and fetches their commits, through dulwich's client and git's protocol 0."""

import re
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

from dulwich.client import (
    GitClient,
    SSHGitClient,
    SubprocessSSHVendor,
    SubprocessWrapper,
    TCPGitClient,
    get_transport_and_path,
)
from dulwich.errors import GitProtocolError
from dulwich.object_store import ObjectStoreGraphWalker
from dulwich.objects import ObjectID
from dulwich.refs import HEADREF

from ...errors import BadInput, BadReference, EmptyRepository, LimitExceeded, Unavailable
from ...models.bundles.fetched import Refs
from ...settings import MB, Limits
from ..http.transport import Gate
from .errors import Garbled, Refused, complaint

MAX_NAME = 1000
OBJECT_ID = re.compile(rb"[0-9a-f]{40}|[0-9a-f]{64}")

Write = Callable[[bytes], int]


class Server:
    """The connection to one repository on a server, over SSH or git://."""

    def __init__(self, url: str, limits: Limits, gate: Gate) -> None:
        self._url, self._limits, self._gate = url, limits, gate
        self.tips: dict[bytes, bytes] = {}  # `tips_by_target` of the refs that were listed last.
        self._received = 0
        self._heard = threading.Event()

    def refs(self) -> Refs:
        with self._client(thin_packs=False) as (client, path):
            listed = client.get_refs(path.encode(), protocol_version=0)
        check_format(listed.object_format == "sha256")
        self.tips = tips_by_target(listed.refs)
        return refs_from(listed.refs.items(), listed.symrefs.get(HEADREF), self._limits)

    def fetch_all(self, ids: Iterable[bytes], write: Write, haves: list[bytes]) -> set[bytes]:
        """Write a pack with the full history of these ids. Return the server's own shallow commits."""
        wants = [ObjectID(sha) for sha in sorted(ids)]
        offers = ObjectStoreGraphWalker(map(ObjectID, haves), lambda _: [])
        # A pack cannot be thin when we offer no commits, and some servers require the capability.
        with self._client(thin_packs=not haves) as (client, path):
            result = client.fetch_pack(path, lambda *_, **__: wants, offers, write, protocol_version=0)
        # dulwich reads the line "shallow ID" as a ref of that name.
        return {name for name, value in result.refs.items() if value == b"shallow"}

    def fetch_tip(self, commit: bytes, write: Write) -> None:
        """Write a pack with one commit and its files. Raise `Refused` unless a ref points at the commit."""

        def wants(refs: Mapping[Any, Any], *_: object, **__: object) -> list[ObjectID]:
            # Over HTTP, dulwich does not peel annotated tags, so we add what our own ref listing showed.
            return [ObjectID(tip_for(commit, self.tips | tips_by_target(refs)))]

        offers = ObjectStoreGraphWalker([], lambda _: [])
        with self._client(thin_packs=True) as (client, path):
            client.fetch_pack(path, wants, offers, write, depth=1, protocol_version=0)

    @contextmanager
    def _client(self, thin_packs: bool) -> Iterator[tuple[GitClient, str]]:
        with self._gate():
            try:
                with ExitStack() as stack:
                    yield self._connect(stack, thin_packs)
            except GitProtocolError as error:
                raise complaint(str(error)) from None
            except OSError as error:
                raise Unavailable(f"cannot fetch {self._url}: {error}") from None
            # dulwich raises these for a malformed reply.
            except (AssertionError, LookupError, TypeError, ValueError):
                raise Garbled("the server's answer is not git's protocol") from None

    def _connect(self, stack: ExitStack, thin_packs: bool) -> tuple[GitClient, str]:
        found, path = get_transport_and_path(self._url)
        seconds = self._limits.network_seconds
        options: dict[str, Any] = {"thin_packs": thin_packs, "report_activity": self._count}
        if isinstance(found, TCPGitClient):
            address = urlsplit(self._url)
            return TCPGitClient(address.hostname or "", address.port, timeout=seconds, **options), path
        if not isinstance(found, SSHGitClient) or "-" in (path[:1], (found.username or found.host)[:1]):
            raise BadReference("the repository's address is no git URL and no absolute path")
        ssh = _Ssh(stack, self._heard, seconds)
        options |= {"vendor": ssh, "ssh_command": "ssh -o BatchMode=yes"}
        return SSHGitClient(found.host, found.port, found.username, **options), path

    def _count(self, size: int, _direction: str) -> None:
        self._heard.set()
        self._received += size
        if self._received > (limit := self._limits.pack_mb) * MB:
            raise LimitExceeded(
                f"the repository sends more than {limit:g} MB; raise limits.pack_mb to fetch it"
            )


class _Ssh(SubprocessSSHVendor):
    """Ends an ssh that falls silent, since dulwich reads it through a pipe, which cannot time out."""

    def __init__(self, stack: ExitStack, heard: threading.Event, seconds: float) -> None:
        self._stack, self._heard, self._seconds = stack, heard, seconds
        self._timed_out = False

    def run_command(self, *arguments: Any, **options: Any) -> SubprocessWrapper:
        ssh = super().run_command(*arguments, **options)
        threading.Thread(target=self._watch, args=(ssh.proc,), daemon=True).start()
        self._stack.callback(self._end, ssh)
        return ssh

    def _watch(self, process: subprocess.Popen[bytes]) -> None:
        while self._heard.wait(self._seconds) and process.poll() is None:
            self._heard.clear()
        self._timed_out = process.poll() is None
        process.kill()

    def _end(self, ssh: SubprocessWrapper) -> None:
        ssh.proc.kill()
        ssh.close()
        self._heard.set()
        if self._timed_out:
            raise TimeoutError("timed out")


def refs_from(listed: Iterable[tuple[bytes, bytes | None]], branch: bytes | None, limits: Limits) -> Refs:
    """Build `Refs` from pairs of name and id.

    `branch` is None if HEAD is detached or its target is unknown.
    """
    head, tags = None, {}
    for name, sha in listed:
        if not sha or not (sha == b"shallow" or OBJECT_ID.fullmatch(sha)):
            raise Garbled("the server's list of refs is not git's protocol")
        if name == b"HEAD":
            head = sha.decode()
        elif name.startswith(b"refs/tags/") and not name.endswith(b"^{}"):
            tags[_text(name.removeprefix(b"refs/tags/"))] = sha.decode()
    if len(tags) > (limit := limits.tags):
        raise LimitExceeded(f"the repository has more than {limit:,} tags; raise limits.tags to index it")
    if not head:
        raise EmptyRepository("the repository has no commit on its default branch")
    return Refs(_text((branch or b"HEAD").removeprefix(b"refs/heads/")), head, dict(sorted(tags.items())))


def tips_by_target(listed: Mapping[Any, bytes | None]) -> dict[bytes, bytes]:
    """Map each commit at the head or a tag to the id in its ref, which differs for an annotated tag."""
    return {
        sha: listed.get(name.removesuffix(b"^{}")) or sha
        for name, sha in listed.items()
        if sha and (name == b"HEAD" or name.startswith(b"refs/tags/"))
    }


def tip_for(commit: bytes, tips: Mapping[bytes, bytes]) -> bytes:
    if commit not in tips:
        raise Refused("no ref points at the commit")
    return tips[commit]


def check_format(sha256: bool) -> None:
    if sha256:
        raise BadInput("the repository uses SHA-256 ids; clone it and add the local path instead")


def tips_of(refs: Refs) -> list[bytes]:
    """The distinct ids in the refs, the head first."""
    return [sha.encode() for sha in dict.fromkeys([refs.head, *reversed(refs.tags.values())])]


def _text(name: bytes) -> str:
    """Decode a ref's name. Git forbids backslashes in refs, so escaping bad bytes keeps names distinct."""
    if len(name) > MAX_NAME:
        raise LimitExceeded(f"the repository has a ref whose name is longer than {MAX_NAME:,} bytes")
    return name.replace(b"\0", rb"\x00").decode(errors="backslashreplace")
