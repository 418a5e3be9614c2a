"""Stock, prices and catalog entries."""

from .inventory import Movement, Stock
from .listings import Price, Product

__all__ = ["Movement", "Price", "Product", "Stock"]
