"""Serves WSGI apps on loopback, and what the stand-ins for remote services have in common."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response


class _Quiet(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log(self, *_):
        pass


@contextmanager
def serve(app, port=0):
    """Run the app, a thread for each request, and give its URL."""
    server = make_server("127.0.0.1", port, app, threaded=True, request_handler=_Quiet)
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


def json_response(body, status=200, headers=None):
    return Response(json.dumps(body), status, headers, content_type="application/json; charset=utf-8")


@dataclass
class Logged:
    method: str
    path: str
    args: dict
    headers: dict
    body: bytes
    status: int | None = None


class FakeService:
    """A WSGI app that logs its `requests` and fails on demand. Subclasses write `answer(request)`.

    down: True for a 503 page, or another status. delay: seconds before each answer.
    hanging: no answer while it is true. `script(...)`: the next replies, whatever is asked.
    most_at_once: how many requests have waited for their answers together.
    """

    def __init__(self):
        self.requests = []
        self.down = False
        self.delay = 0
        self.hanging = False
        self.at_once = self.most_at_once = 0
        self.lock = threading.RLock()
        self._script = []

    def script(self, *replies):
        """Each is a Response, a status for an HTML error page, or None for the usual answer."""
        self._script.extend(replies)

    def rate_limit(self, seconds, after=0):
        """Give `after` usual answers, then one 429 that asks for that long a wait."""
        headers = self.limit_headers(int(time.time() + seconds))
        self.script(*[None] * after, json_response({"error": "Too many requests"}, 429, headers))

    def limit_headers(self, until):
        return {"Retry-After": str(round(until - time.time()))}

    def __call__(self, environ, start_response):
        request = Request(environ)
        logged = Logged(
            request.method, request.path, request.args.to_dict(), dict(request.headers), request.get_data()
        )
        self.requests.append(logged)
        with self.lock:
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        time.sleep(self.delay)
        give_up = time.monotonic() + 120
        while self.hanging and time.monotonic() < give_up:
            time.sleep(0.02)
        with self.lock:
            self.at_once -= 1
            reply = self._script.pop(0) if self._script else None
            reply = reply or (503 if self.down is True else self.down) or self.answer(request)
        if isinstance(reply, int):
            reply = Response(f"<html><h1>Error {reply}</h1></html>", reply, content_type="text/html")
        logged.status = reply.status_code
        return reply(environ, start_response)
