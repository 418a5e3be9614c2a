"""Keeps other sites from posting to this one in a visitor's name."""

import secrets

from flask import abort, g, request
from werkzeug import Response

from .guards import same_secret

COOKIE = "bundlehub_token"


def token() -> str:
    """For a form's hidden field. It is the cookie's value, which another site cannot read."""
    if "token" not in g:
        g.token = request.cookies.get(COOKIE) or secrets.token_urlsafe()
    return str(g.token)


def send_token(response: Response) -> Response:
    if "token" in g and not request.cookies.get(COOKIE):
        set_cookie(response, COOKIE, g.token)
    return response


def check() -> None:
    if request.method == "POST" and not _comes_from_our_form():
        abort(403, "That did not come from this site's form. Open the form again, with cookies allowed.")


def set_cookie(response: Response, name: str, value: str, seconds: int | None = None) -> None:
    path = request.script_root or "/"
    response.set_cookie(
        name, value, seconds, path=path, secure=request.is_secure, httponly=True, samesite="Lax"
    )


def _comes_from_our_form() -> bool:
    """A neighbouring site can set our cookie, but cannot forge the headers. Old browsers send no headers."""
    if fetched_from := request.headers.get("Sec-Fetch-Site"):
        same_origin = fetched_from == "same-origin"
    else:
        same_origin = request.origin is None or request.origin.partition("://")[2] == request.host
    expected = request.cookies.get(COOKIE)
    return bool(same_origin and expected and same_secret(request.form.get("token", ""), expected))
