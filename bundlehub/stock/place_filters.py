"""Checks the cities, locations and channels that a reader asks for, so that a misspelt one is an error."""

import difflib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ..errors import BadInput
from ..models.database import engine
from ..models.stock.reads import PRICES, PRODUCTS, STOCK, Selection
from ..settings import get_settings

Names = str | Iterable[str] | None

_FILTERS = {"city": "cities", "location": "locations", "channel": "channels"}
NAMES_SHOWN = 10


def as_tuple(given: Names) -> tuple[str, ...] | None:
    """Spell one name or many as they are stored: as text, with no spaces around them."""
    if given is None:
        return None
    return tuple(str(each).strip() for each in ([given] if isinstance(given, str | int) else given))


def known_places(kind: str, given: Names) -> tuple[str, ...] | None:
    """Return the names. Raise BadInput for one that is neither in the settings nor has anything stored."""
    names = as_tuple(given)
    for name in sorted(set(names) - _names(kind, _configured())) if names else ():
        _check_stored(engine(), kind, name)
    return names


@lru_cache(maxsize=4096)  # An error is not cached, so a new place is found as soon as it has a row.
def _check_stored(_database: object, kind: str, name: str) -> None:
    """A reader needs only the database, so its settings may name no places at all."""
    tables = (PRODUCTS, PRICES) if kind == "channel" else (STOCK, PRICES, PRODUCTS)
    filters: dict[str, Any] = {_FILTERS[kind]: (name,)}
    if any(table.has_any(Selection(**filters)) for table in tables):
        return
    known = _names(kind, _configured() or [place for table in tables for place in table.places()])
    folded = {each.casefold(): each for each in known}
    if close := difflib.get_close_matches(name.casefold(), folded, n=1):
        hint = f"did you mean {folded[close[0]]!r}?"
    else:
        shown = [*sorted(known)[:NAMES_SHOWN], *["…"] * (len(known) > NAMES_SHOWN)]
        hint = (
            f"choose from {', '.join(shown)}"
            if known
            else "the settings have none, and none has sent anything"
        )
    raise BadInput(f"there is no {kind} {name[:130]!r}; {hint}")


def _names(kind: str, places: list[dict[str, str]]) -> set[str]:
    found = [place for place in places if kind in place]
    full_names = {f"{place['city']}.{place['location']}" for place in found if kind == "location"}
    return {place[kind] for place in found} | full_names


def _configured() -> list[dict[str, str]]:
    """We avoid the queues' layout, which would import the brokers and refuse unrelated mistakes."""
    settings = get_settings()
    cities = settings.locations if isinstance(settings.locations, dict) else {}
    return [
        *({"city": str(city), "location": name} for city, names in cities.items() for name in _listed(names)),
        *({"channel": name} for name in _listed(settings.channels)),
    ]


def _listed(value: Any) -> list[str]:
    names = value.split(",") if isinstance(value, str) else value
    return [str(name).strip() for name in names] if isinstance(names, list) else []
