"""Keeps other sites from posting in a visitor's name, and shows a refused form again."""

import secrets
from collections.abc import Callable

from flask import abort, g, request
from werkzeug import Response
from werkzeug.exceptions import RequestEntityTooLarge

from .guards import same_secret

COOKIE = "bundlehub_token"

Form = Callable[[str | None], str]  # Renders a form again, with a refusal's text.

#: By endpoint, the forms that anybody may see. A view whose form is private sets `g.form` instead.
SHOWN_AGAIN: dict[str, Form] = {}


def refused_form() -> Form | None:
    return g.get("form") or SHOWN_AGAIN.get(request.endpoint or "")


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
    if request.method == "POST" and not came_from_us():
        abort(403, "That did not come from this site's form. Allow cookies, and send the form again.")


def typed(name: str) -> str:
    """What was sent in a field, to fill it in again. A form that was too large has not been read."""
    try:
        return request.form.get(name, "")
    except RequestEntityTooLarge:
        return ""


def set_cookie(response: Response, name: str, value: str, seconds: int | None = None) -> None:
    path = request.script_root or "/"
    response.set_cookie(
        name, value, seconds, path=path, secure=request.is_secure, httponly=True, samesite="Lax"
    )


def came_from_us() -> bool:
    """A neighbouring site can set our cookie, but cannot forge the headers. Old browsers send no headers."""
    if fetched_from := request.headers.get("Sec-Fetch-Site"):
        same_origin = fetched_from == "same-origin"
    else:
        same_origin = request.origin is None or request.origin.partition("://")[2] == request.host
    expected = request.cookies.get(COOKIE)
    return bool(same_origin and expected and same_secret(request.form.get("token", ""), expected))
