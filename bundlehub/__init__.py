"""Dramatiq actors that keep a Symfony bundle index and stock per location fresh.

Each name's module is imported at its first use, so that a program that only reads never imports the actors.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import errors as errors

if TYPE_CHECKING:
    from .actors import source as source
    from .actors import stage as stage
    from .bundles.applications.read import Application as Application
    from .bundles.applications.read import PackageUse as PackageUse
    from .bundles.applications.read import find_applications as find_applications
    from .bundles.applications.read import find_uses as find_uses
    from .bundles.read import find_alternatives as find_alternatives
    from .bundles.read import find_bundles as find_bundles
    from .bundles.read import get_bundle as get_bundle
    from .bundles.records import Bundle as Bundle
    from .bundles.records import BundleSummary as BundleSummary
    from .bundles.records import Commit as Commit
    from .bundles.records import Tag as Tag
    from .bundles.view import BundleView as BundleView
    from .bundles.view import open_bundle as open_bundle
    from .models.results import Page as Page
    from .models.results import Results as Results
    from .operations.waiting import index as index
    from .runtime.events.event import Event as Event
    from .runtime.events.subscribers import on as on
    from .scoring.facts import Facts as Facts
    from .scoring.registry import rule as rule
    from .settings import configure as configure
    from .stock.queues.handlers import Origin as Origin
    from .stock.queues.publishing import publish as publish
    from .stock.read import Rows as Rows
    from .stock.read import get_prices as get_prices
    from .stock.read import get_products as get_products
    from .stock.read import get_stock as get_stock
    from .stock.read import get_totals as get_totals
    from .stock.records import Price as Price
    from .stock.records import Product as Product
    from .stock.records import Stock as Stock
    from .stock.records import Total as Total

_NAMES = {
    "settings": ("configure",),
    "actors": ("source", "stage"),
    "runtime.events.event": ("Event",),
    "runtime.events.subscribers": ("on",),
    "stock.queues.handlers": ("Origin",),
    "stock.queues.publishing": ("publish",),
    "bundles.applications.read": ("Application", "PackageUse", "find_applications", "find_uses"),
    "bundles.read": ("find_alternatives", "find_bundles", "get_bundle"),
    "bundles.records": ("Bundle", "BundleSummary", "Commit", "Tag"),
    "bundles.view": ("BundleView", "open_bundle"),
    "models.results": ("Page", "Results"),
    "stock.read": ("Rows", "get_prices", "get_products", "get_stock", "get_totals"),
    "stock.records": ("Price", "Product", "Stock", "Total"),
    "scoring.facts": ("Facts",),
    "scoring.registry": ("rule",),
    "operations.waiting": ("index",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
_BUNDLE_HALF = ("actors", "bundles", "scoring", "upgrade", "operations.waiting")

__all__ = sorted(_MODULES)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if _MODULES[name].startswith(_BUNDLE_HALF):
            from .halves import require_bundles

            require_bundles(f"bundlehub.{name}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
