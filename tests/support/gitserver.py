"""A git host on loopback HTTP. The real `git upload-pack` answers."""

import base64
import gzip
import io
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote
from wsgiref.util import setup_testing_defaults

from dulwich.protocol import pkt_line

from .repos import GIT_ENV


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # With its query.
    headers: dict  # Names in lower case.
    body: bytes

    @property
    def token(self):
        scheme, _, value = self.headers.get("authorization", "").partition(" ")
        return base64.b64decode(value).decode().partition(":")[2] if scheme == "Basic" else value or None


_LIMITING = b"ERR GitHub is temporarily limiting some unauthenticated downloads. Please retry later."
_ERR_LINE = 200, {"Content-Type": "application/x-git-upload-pack-result"}, pkt_line(_LIMITING)
_POLICY = 403, {}, b"The 'acme' organization has an IP allow list enabled, and your address is not on it."

# As GitHub's users report them: the two ways in which it throttles strangers, and a policy on tokens.
REFUSALS = {
    "throttle_401": lambda request: (
        (401, {}, b"") if request.method == "POST" and not request.token else None
    ),
    "throttle_err": lambda request: _ERR_LINE if b"want " in request.body and not request.token else None,
    "token_policy": lambda request: _POLICY if request.token else None,
}


class GitServer:
    """Serves root/OWNER/NAME(.git). Its attributes may be changed while it runs.

    requests    every git request so far; mounted applications keep their own logs
    bytes_sent  the size of the replies to those
    private     {"OWNER/NAME": token}; without that token, 401, as for a missing repository
    redirects   {"OWNER/NAME": "OTHER/NAME" or a repository's full URL}
    filters     whether partial fetches are offered
    protocol    2, or 0 for a server that knows no better
    config      more git settings, such as {"uploadpack.allowAnySHA1InWant": "false"}
    fault       None, "down" (503), "reset", "slow", "hang", "half_pack", "html" or a name in REFUSALS;
                or (status, headers, body); or a function that takes a Request and returns one of those
    """

    def __init__(self, root, latency=0, *, filters=True, protocol=2):
        self.root, self.latency, self.filters, self.protocol = Path(root), latency, filters, protocol
        self.requests, self.bytes_sent, self.connections = [], 0, 0
        self.private, self.redirects, self.config = {}, {}, {}
        self.fault = None
        self.slow_seconds = 1
        self._mounts, self._sockets = {}, set()
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.git = self
        self.host = f"127.0.0.1:{self._http.server_port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._http.shutdown()
        self._http.server_close()
        self.cut_connections()

    def mount(self, prefix, wsgi_app):
        """Hand the paths under `prefix` to an application. It sees the whole path in PATH_INFO."""
        self._mounts[prefix.rstrip("/") + "/"] = wsgi_app

    def reset_counts(self):
        self.requests.clear()
        self.bytes_sent = self.connections = 0

    def cut_connections(self):
        for connection in list(self._sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, request):
        """The (status, headers, body) of a healthy host."""
        name, service = request.path.removeprefix("/"), None
        for ending in ("/info/refs?service=git-upload-pack", "/git-upload-pack"):
            if name.endswith(ending):
                name, service = unquote(name.removesuffix(ending)).removesuffix(".git"), ending
        if not service or ".." in name.split("/"):
            return 404, {}, b"Not found"
        if target := self.redirects.get(name):
            return (
                301,
                {"Location": (target if "://" in target else f"{self.url}/{target}.git") + service},
                b"",
            )
        folder = self._find(name)
        tokens = [token for private, token in self.private.items() if private.lower() == name.lower()]
        if not folder or (tokens and request.token not in tokens):
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b"Repository not found."
        return self._upload_pack(folder, request)

    def _find(self, name):
        for folder in (self.root / f"{name}.git", self.root / name):
            if folder.is_dir():
                return folder
        spellings = (name.lower(), f"{name.lower()}.git")  # GitHub ignores letter case.
        return next(
            (p for p in self.root.glob("*/*") if f"{p.parent.name}/{p.name}".lower() in spellings), None
        )

    def _upload_pack(self, folder, request):
        on = str(self.filters).lower()
        config = {"uploadpack.allowFilter": on, "uploadpack.allowAnySHA1InWant": on, **self.config}
        version = request.headers.get("git-protocol", "") if self.protocol == 2 else ""
        command = ["git", *(f for item in config.items() for f in ("-c", "=".join(item))), "upload-pack"]
        command += ["--stateless-rpc", *(["--advertise-refs"] if request.method == "GET" else []), folder]
        env = {**GIT_ENV, "GIT_PROTOCOL": version}
        body = subprocess.run(command, input=request.body, env=env, capture_output=True).stdout
        if request.method == "POST":
            return 200, {"Content-Type": "application/x-git-upload-pack-result"}, body
        banner = b"" if "version=2" in version else b"001e# service=git-upload-pack\n0000"
        return 200, {"Content-Type": "application/x-git-upload-pack-advertisement"}, banner + body


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        git = self.server.git
        with git._lock:
            git.connections += 1
        git._sockets.add(self.connection)
        try:
            super().handle()
        finally:
            git._sockets.discard(self.connection)

    def do_GET(self):
        git = self.server.git
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self._body())
        git._stopping.wait(git.latency)
        for prefix, app in git._mounts.items():
            if (self.path.partition("?")[0] + "/").startswith(prefix):
                return self._reply(*self._call(app, request))

        git.requests.append(request)
        fault = git.fault(request) if callable(git.fault) else git.fault
        if isinstance(fault, str) and fault in REFUSALS:
            fault = REFUSALS[fault](request)
        if fault in ("slow", "hang"):
            git._stopping.wait(git.slow_seconds if fault == "slow" else 600)
        if fault in ("hang", "reset"):
            self.close_connection = True
            return None
        if fault == "down":
            fault = 503, {}, b"Service unavailable"
        elif fault == "html":
            fault = 200, {"Content-Type": "text/html"}, b"<html><body>Please sign in</body></html>"
        status, headers, body = fault if isinstance(fault, tuple) else git.answer(request)
        if fault == "half_pack" and b"PACK" in body:
            headers, body = {**headers, "Content-Length": len(body)}, body[: len(body) // 2]
            self.close_connection = True
        with git._lock:
            git.bytes_sent += len(body)
        return self._reply(status, headers, body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def _call(self, app, request):
        path, _, query = request.path.partition("?")
        environ = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in request.headers.items()}
        environ |= {
            "REQUEST_METHOD": request.method,
            "SCRIPT_NAME": "",
            "PATH_INFO": unquote(path, "latin-1"),
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "CONTENT_LENGTH": str(len(request.body)),
            "SERVER_PORT": str(self.server.server_port),
            "wsgi.input": io.BytesIO(request.body),
        }
        setup_testing_defaults(environ)
        started = []
        body = b"".join(app(environ, lambda status, headers, _=None: started.extend((status, headers))))
        return int(started[0][:3]), dict(started[1]), body

    def _reply(self, status, headers, body):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        if "content-length" not in map(str.lower, headers):
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
