"""The sample company's Composer repository, so that its upgrade can be planned without the internet."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from ...clock import now
from ...composer.symfony import major_of, released

FRAMEWORK = "symfony/framework-bundle"
# Each has one release, for an old Symfony, which requires these others.
OWN_PACKAGES = {
    "acme/core-bundle": (),
    "acme/money": (),
    "acme/auth-bundle": ("acme/core-bundle",),
    "acme/billing": ("acme/core-bundle", "acme/money"),
}


def published() -> dict[str, dict[str, dict[str, Any]]]:
    """The entry of each release, by package and version."""
    from .bundles import SAMPLES, composer_json  # It must not be imported before the demo has its settings.

    minors = released(now().date())
    old = {FRAMEWORK: f"^{major_of(minors[-1]) - 2}.4"}
    manifests: dict[str, dict[str, Any]] = {FRAMEWORK: {f"{minor}.0": {"require": {}} for minor in minors}}
    for sample in SAMPLES:
        dates = sample.dates().items()
        manifests[sample.package] = {
            version: json.loads(composer_json(sample, date)) for version, date in dates
        }
    for name, needs in OWN_PACKAGES.items():
        manifests[name] = {"1.0.0": {"require": old | dict.fromkeys(needs, "^1.0")}}
    return {
        name: {
            version: {**fields, "name": name, "version": f"v{version}"} for version, fields in each.items()
        }
        for name, each in manifests.items()
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"packages": published()}).encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        """The demo's output has no place for a log."""


@contextmanager
def serving() -> Iterator[str]:
    """Serve packages.json on this machine, and give its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
