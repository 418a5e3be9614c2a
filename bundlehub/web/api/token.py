"""The token that opens the private part of the API."""

from flask import request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from ...settings import get_settings
from ..guards import same_secret


def bearer_token() -> str:
    # Read by hand, since werkzeug takes a token with "=" inside it for a list of parameters.
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


def require_token() -> None:
    token = get_settings().web.api_token
    if not (token and same_secret(bearer_token(), token)):
        raise Unauthorized(
            "Send the setting web.api_token as `Authorization: Bearer TOKEN`.",
            www_authenticate=WWWAuthenticate("bearer"),
        )
