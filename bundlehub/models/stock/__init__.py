"""Stock, prices and catalog entries."""

from .levels import Stock
from .listings import Price, Product
from .movements import Movement

__all__ = ["Movement", "Price", "Product", "Stock"]
