"""Dramatiq actors that keep a Symfony bundle index and stock per location fresh.

Each name's module is imported at its first use, so that a program that only reads never imports the actors.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import errors as errors

if TYPE_CHECKING:
    from .actors import source as source
    from .actors import stage as stage
    from .events.event import Event as Event
    from .events.subscribers import on as on
    from .locations.handlers import Origin as Origin
    from .locations.publishing import publish as publish
    from .reading.bundle_records import Bundle as Bundle
    from .reading.bundle_records import BundleSummary as BundleSummary
    from .reading.bundles import find_bundles as find_bundles
    from .reading.bundles import get_bundle as get_bundle
    from .reading.results import Page as Page
    from .reading.results import Results as Results
    from .reading.stock import Rows as Rows
    from .reading.stock import get_prices as get_prices
    from .reading.stock import get_products as get_products
    from .reading.stock import get_stock as get_stock
    from .reading.stock import get_totals as get_totals
    from .reading.stock_records import Price as Price
    from .reading.stock_records import Product as Product
    from .reading.stock_records import Stock as Stock
    from .reading.stock_records import Total as Total
    from .scoring.facts import Facts as Facts
    from .scoring.registry import rule as rule
    from .waiting import index as index

_NAMES = {
    "actors": ("source", "stage"),
    "events.event": ("Event",),
    "events.subscribers": ("on",),
    "locations.handlers": ("Origin",),
    "locations.publishing": ("publish",),
    "reading.bundles": ("find_bundles", "get_bundle"),
    "reading.bundle_records": ("Bundle", "BundleSummary"),
    "reading.results": ("Page", "Results"),
    "reading.stock": ("Rows", "get_prices", "get_products", "get_stock", "get_totals"),
    "reading.stock_records": ("Price", "Product", "Stock", "Total"),
    "scoring.facts": ("Facts",),
    "scoring.registry": ("rule",),
    "waiting": ("index",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = sorted(_MODULES)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
