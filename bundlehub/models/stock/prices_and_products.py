"""The former home of the tables of prices and catalog entries."""

from .prices import Price
from .products import Product
from .value_tables import VALUE_TABLES

__all__ = ["VALUE_TABLES", "Price", "Product"]
