"""The token that opens the private part of the API."""

from flask import request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from ...settings import get_settings
from ..guards import same_secret


def require_token() -> None:
    # Read by hand, since werkzeug takes a token with "=" inside it for a list of parameters.
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    token = get_settings().web.api_token
    if not (token and scheme.lower() == "bearer" and same_secret(given.strip(), token)):
        raise Unauthorized(
            "Send the setting web.api_token as `Authorization: Bearer TOKEN`.",
            www_authenticate=WWWAuthenticate("bearer"),
        )
