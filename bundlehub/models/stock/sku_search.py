"""Finds SKUs by a part of their text."""

from ..rows import tuples
from .levels import Stock
from .prices_and_products import Price, Product


def find_skus(text: str, limit: int) -> list[str]:
    """Return the known SKUs that contain the text, ignoring letter case. An exact match comes first."""
    found: set[str] = set()
    for model in (Stock, Price, Product):
        skus = model.select(model.sku).distinct().order_by(model.sku).limit(limit)
        for which in (model.sku == text, model.sku.contains(model.sku.db_value(text))):
            found.update(sku for (sku,) in tuples(skus.where(which)))
    return sorted(found, key=lambda sku: (sku.lower() != text.lower(), sku))[:limit]
