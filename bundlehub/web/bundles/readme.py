"""Renders a README in a child process, which can be ended if a hostile one keeps a parser busy."""

import json
import logging
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from markupsafe import Markup

from ...bundles.hosts.web_pages import WebPages

log = logging.getLogger(__name__)

LONGEST = 250_000  # Characters.
SECONDS = 5
_FORMATS = dict.fromkeys((".md", ".markdown", ".mdown", ".mkdn", ".mkd"), "markdown")
_FORMATS |= dict.fromkeys((".rst", ".rest"), "rst")


@dataclass(frozen=True)
class Rendered:
    html: Markup
    shortened: bool


def render_readme(text: str, path: str, branch: str | None, upstream: WebPages) -> Rendered:
    """What cannot be rendered in time, or at all, is shown as plain text."""
    shown, html = text[:LONGEST].removeprefix("\ufeff"), None
    if kind := _FORMATS.get(PurePosixPath(path).suffix.lower()):
        files, raw = upstream.files(branch or "HEAD"), upstream.raw_files(branch or "HEAD")
        job = json.dumps({"text": shown, "kind": kind, "path": path, "files": files, "raw": raw})
        with suppress(TimeoutError):
            html = _remembered(job, hour=int(time.time() // 3600))
    plain = Markup('<pre class="plain">{}</pre>').format(shown)
    return Rendered(plain if html is None else Markup(html), shortened=len(text) > LONGEST)


class _Renderer:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.child: subprocess.Popen[bytes] | None = None

    def render(self, job: str) -> str | None:
        if not self.lock.acquire(timeout=SECONDS):
            raise TimeoutError
        try:
            html: str | None = json.loads(self._ask(job))
            return html
        except (OSError, ValueError):
            log.warning("a README could not be rendered within %d s, and is shown as text", SECONDS)
            self._end()
            return None
        finally:
            self.lock.release()

    def _ask(self, job: str) -> bytes:
        if self.child is None or self.child.poll() is not None:
            self._end()
            # The child exits when its input closes, so it needs no signal from the terminal.
            self.child = subprocess.Popen(
                [sys.executable, "-m", "bundlehub.web.markup"],
                cwd=Path(__file__).parents[3],  # So it finds this very package, however we were imported.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        assert self.child.stdin and self.child.stdout
        timer = threading.Timer(SECONDS, self.child.kill)
        timer.start()
        try:
            self.child.stdin.write(f"{job}\n".encode())
            self.child.stdin.flush()
            return self.child.stdout.readline()
        finally:
            timer.cancel()

    def _end(self) -> None:
        if self.child:
            with suppress(OSError), self.child:
                self.child.kill()
        self.child = None


_renderer = _Renderer()


@lru_cache(maxsize=64)
def _remembered(job: str, hour: int) -> str | None:
    """Render through the cache. `hour` makes failures expire, since the machine may just have been busy."""
    return _renderer.render(job)
