"""What every request goes through: which host it names, who sends it, and what a browser may do with it."""

import hashlib
import hmac
import ipaddress
import re
from urllib.parse import urlsplit

from flask import Response, abort, current_app, g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import TooManyRequests, Unauthorized

from ..models.bundles import site
from ..settings import get_settings

GUESSES, GUESS_SECONDS = 10, 600


def admit() -> Response | None:
    if not _is_our_host():
        return Response(
            "This site does not answer to that name; add it to web.hosts.\n", 400, mimetype="text/plain"
        )
    if request.endpoint != "static":
        site.drop_dead_connection()
        # Other sites embed badges, and could tell from one that loads what the operator has.
        g.operator = request.endpoint != "api.badge" and _is_operator()
    return None


def view() -> site.View:
    return site.View(operator=g.operator)


def has_operator() -> bool:
    return bool(current_app.config["IS_OPERATOR"] or get_settings().web.operator_password)


def require_operator() -> None:
    if g.operator:
        return
    if not has_operator():
        abort(404)
    if current_app.config["IS_OPERATOR"]:
        abort(403, "This page is for the operator.")
    if site.is_spent(f"guess {client()}", GUESSES):
        raise TooManyRequests("Too many wrong passwords. Try again later.", retry_after=GUESS_SECONDS)
    challenge = WWWAuthenticate("basic", {"realm": "bundlehub operator", "charset": "UTF-8"})
    raise Unauthorized("This page needs the operator's password.", www_authenticate=challenge)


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
    response.headers.update(
        {
            "Content-Security-Policy": (
                f"default-src 'none'; style-src 'self'; img-src {images}; "
                "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
            ),
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cross-Origin-Opener-Policy": "same-origin",
        }
    )
    response.headers.setdefault("Cross-Origin-Resource-Policy", "same-origin")
    response.headers.setdefault("Cache-Control", "private, no-cache")
    if g.get("operator"):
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


def _is_operator() -> bool:
    if check := current_app.config["IS_OPERATOR"]:
        return bool(check(request))
    password, given = get_settings().web.operator_password, request.authorization
    if not (password and given and given.type == "basic" and given.password):
        return False
    allowance = f"guess {client()}"
    if site.is_spent(allowance, GUESSES):
        return False
    if same_secret(given.password, password):
        return True
    site.spend(allowance, GUESSES, GUESS_SECONDS)
    return False
