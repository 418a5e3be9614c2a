"""Keeps the Symfony version that a visitor chose in every link and form that leads to another page."""

from contextlib import suppress
from typing import Any

from flask import g, has_request_context, request

from ..errors import BadInput
from .paging import read_symfony

_NO_USE_FOR_IT = {"static", "api", "operations"}


def chosen_symfony() -> str | None:
    """The version in the address, unless the page has set another as `g.symfony`."""
    with suppress(BadInput):  # The page that explains a wrong version has links too.
        return g.get("symfony") or read_symfony()
    return None


def add_to_address(endpoint: str, values: dict[str, Any]) -> None:
    """Flask calls this for each `url_for`. Pass `symfony=None` for an address without the version."""
    if has_request_context() and _NO_USE_FOR_IT.isdisjoint((_section(endpoint), _section(request.endpoint))):
        values.setdefault("symfony", chosen_symfony())


def home_address() -> str:
    symfony = chosen_symfony()
    return f"{request.script_root}/{f'?symfony={symfony}' if symfony else ''}"


def _section(endpoint: str | None) -> str:
    return (endpoint or "").partition(".")[0]
