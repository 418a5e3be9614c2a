"""Carries git's protocol over one lasting connection: git:// or ssh."""

import shlex
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO
from urllib.parse import unquote, urlsplit

from dulwich.client import parse_rsync_url
from dulwich.protocol import TCP_GIT_PORT, format_cmd_pkt, pkt_line

from ...errors import BadReference, RepositoryNotFound, Unavailable
from ...settings import get_settings
from .errors import Garbled
from .protocol import means_missing


class StreamChannel:
    origin: str | None = None  # Each connection starts with a greeting, so there is nothing to remember.

    def __init__(self, url: str) -> None:
        self._url = url
        self._open = ExitStack()
        self._complaints: IO[bytes] | None = None
        try:
            if "://" in url:
                parts = urlsplit(url)
                self._user, self._host, self._port = parts.username, parts.hostname or "", parts.port
                self._path = unquote(parts.path[1:] if parts.path.startswith("/~") else parts.path)
            else:
                (self._user, self._host, self._path), self._port = parse_rsync_url(url), None
            if not self._host or self._path.startswith("-"):
                raise ValueError
        except ValueError:
            raise BadReference("the repository's address is no git URL and no absolute path") from None

    @contextmanager
    def request(self, body: bytes | None) -> Iterator[Callable[[int], bytes]]:
        """Send a command or, with None, connect afresh. Gives the function that reads the reply."""
        try:
            if body is None:
                self._connect()
            else:
                self._socket.sendall(body)
        except OSError as error:
            raise Unavailable(f"cannot fetch from {self._host}: {error}") from None
        try:
            yield self._read
        except Garbled:
            if body is None and (complaint := self._complaint()):
                failure = RepositoryNotFound if means_missing(complaint) else Unavailable
                raise failure(f"cannot fetch {self._url}: {complaint}") from None
            raise

    def close(self) -> None:
        self._open.close()

    def _read(self, size: int) -> bytes:
        try:
            return self._replies.read(size)
        except ConnectionResetError:
            return b""
        except OSError as error:
            raise Unavailable(f"cannot fetch from {self._host}: {error}") from None

    def _connect(self) -> None:
        self.close()
        seconds = get_settings().limits.network_seconds
        if self._url.startswith("git://"):
            address = (self._host, self._port or TCP_GIT_PORT)
            self._socket = self._open.enter_context(socket.create_connection(address, seconds))
            extras = (f"host={self._host}".encode(), b"", b"version=2")
            self._socket.sendall(pkt_line(format_cmd_pkt(b"git-upload-pack", self._path.encode(), *extras)))
        else:
            self._start_ssh()
            self._socket.settimeout(seconds)
        self._replies = self._open.enter_context(self._socket.makefile("rb"))
        self._open.callback(self._say_goodbye)

    def _start_ssh(self) -> None:
        """ssh talks through a socket, because a pipe cannot time out."""
        command = ["ssh", "-x", "-o", "BatchMode=yes", "-o", "SetEnv=GIT_PROTOCOL=version=2"]
        command += ["-p", str(self._port)] if self._port else []
        command += ["-l", self._user] if self._user else []
        command += ["--", self._host, f"git-upload-pack {_quoted(self._path)}"]
        self._complaints = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        ours, theirs = socket.socketpair()
        self._socket = self._open.enter_context(ours)
        with theirs:
            ssh = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=self._complaints
            )
        self._open.enter_context(ssh)
        self._open.callback(ssh.kill)

    def _say_goodbye(self) -> None:
        with suppress(OSError):
            self._socket.sendall(pkt_line(None))

    def _complaint(self) -> str:
        if not self._complaints:
            return ""
        self._complaints.seek(0)
        return " ".join(self._complaints.read(500).decode(errors="replace").split())


def _quoted(path: str) -> str:
    """Always in single quotes: git-shell takes no other form."""
    quoted = shlex.quote(path)
    return quoted if quoted.startswith("'") else f"'{quoted}'"
