"""Finds SKUs by a part of their text."""

from ..rows import tuples
from .levels import Stock
from .prices_and_products import Price, Product


def find_skus(text: str, limit: int) -> list[str]:
    """Those with stock, a price or a catalog entry that contain the text, in any case. Itself comes first."""
    found: set[str] = set()
    for model in (Stock, Price, Product):
        skus = model.select(model.sku).distinct().order_by(model.sku).limit(limit)
        for which in (model.sku == text, model.sku.contains(model.sku.db_value(text))):
            found.update(sku for (sku,) in tuples(skus.where(which)))
    return sorted(found, key=lambda sku: (sku.lower() != text.lower(), sku))[:limit]
