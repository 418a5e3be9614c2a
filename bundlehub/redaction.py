"""Makes text fit for a log, a stored reason or a terminal."""

import logging
import re
import traceback
from contextlib import suppress

from .errors import BadInput, BundlehubError, SettingsError
from .settings import get_settings

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
_MOST_FRAMES, _MOST_LINES = 30, 200
_SHORTEST_SECRET = 6  # Masking a password such as "guest" or "test" everywhere would garble plain words.


def redact(text: str) -> str:
    """The text without the credentials of URLs and without any configured secret."""
    with suppress(SettingsError):
        for secret in get_settings().secrets():
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "***")
    return _CREDENTIALS.sub("", text)


def printable(text: str) -> str:
    """The text on one line, with nothing that a terminal would obey."""
    return _CONTROLS.sub(" ", text).strip()


def explain(error: BaseException) -> str:
    """One safe line that says what went wrong."""
    text = str(error) if isinstance(error, BundlehubError) else f"{type(error).__name__}: {error}"
    longest = 8000 if isinstance(error, BadInput) else 1000  # One may list all the fields of a wide table.
    return printable(redact(text))[:longest].removesuffix(":")


def traceback_of(error: BaseException) -> str | None:
    """The traceback without secrets. An error that we raised on purpose needs none."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not frames:
        return None
    if isinstance(error, BundlehubError) and frames[-1].f_globals.get("__name__", "").startswith(
        "bundlehub."
    ):
        return None
    lines = redact("".join(traceback.format_exception(error, limit=-_MOST_FRAMES))).split("\n")
    return "\n".join(_CONTROLS.sub(" ", line)[:1000] for line in lines[-_MOST_LINES:])


def redact_record(record: logging.LogRecord) -> bool:
    """A logging filter for tracebacks, which may quote whatever a user's code put in an exception."""
    if record.exc_info:
        text = logging.Formatter().formatException(record.exc_info)
        if (safe := redact(text)) != text:  # Any other record keeps its exception, for error trackers.
            record.exc_text, record.exc_info = safe, None
    return True
