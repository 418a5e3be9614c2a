"""What every request goes through: which host it names, and what a browser may do with the reply."""

import hashlib
import hmac
import ipaddress
import math
import re
from datetime import datetime
from urllib.parse import urlsplit

from flask import Response, g, request
from werkzeug.exceptions import TooManyRequests

from ..clock import now
from ..models.fetching import drop_dead_connection
from ..settings import get_settings
from .wording import count


def admit() -> Response | None:
    if not _is_our_host():
        return Response(
            "This site does not answer to that name; add it to web.hosts.\n", 400, mimetype="text/plain"
        )
    if request.endpoint != "static":
        drop_dead_connection()
    return None


def too_many(why: str, until: datetime) -> TooManyRequests:
    seconds = max(1, math.ceil((until - now()).total_seconds()))
    wait = count(math.ceil(seconds / 60), "minute")
    return TooManyRequests(f"{why} Try again in {wait}.", retry_after=seconds)


def client() -> str:
    """Whom a rate limit counts. One IPv6 subscriber has a whole /64 to choose addresses from."""
    try:
        address = ipaddress.ip_address(request.remote_addr or "")
    except ValueError:
        return "unknown"
    if address.version == 4:
        return str(address)
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def same_secret(given: str, expected: str) -> bool:
    """In a time that tells nothing of the secret, not even its length."""
    digests = (hashlib.sha256(text.encode(errors="replace")).digest() for text in (given, expected))
    return hmac.compare_digest(*digests)


def protect(response: Response) -> Response:
    github = urlsplit(get_settings().github_url)
    images = f"'self' https: {github.scheme}://{github.netloc}"
    ancestors = "self" if g.get("framed") else "none"
    response.headers.update(
        {
            "Content-Security-Policy": (
                f"default-src 'none'; style-src 'self'; img-src {images}; "
                f"form-action 'self'; base-uri 'none'; frame-src 'self'; frame-ancestors '{ancestors}'"
            ),
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cross-Origin-Opener-Policy": "same-origin",
        }
    )
    response.headers.setdefault("Cross-Origin-Resource-Policy", "same-origin")
    response.headers.setdefault("Cache-Control", "private, no-cache")
    if g.get("sees_private"):
        response.headers["Cache-Control"] = "private, no-store"
    return response


def _is_our_host() -> bool:
    """A stranger's name could be made to lead here (DNS rebinding). An address or `localhost` cannot."""
    name = re.sub(r":\d+$", "", request.host).strip("[]").rstrip(".").lower()
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in {"localhost", *(host.lower() for host in get_settings().web.hosts)}
    return True
