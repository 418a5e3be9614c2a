"""Stock, prices and catalog entries, and what is known of the queues that bring them."""

from .arrivals import Arrival, Binding, QueueLog, Receipt
from .inventory import Movement, Stock
from .kept import Kept
from .listings import Price, Product

__all__ = ["Arrival", "Binding", "Kept", "Movement", "Price", "Product", "QueueLog", "Receipt", "Stock"]

TABLES = [QueueLog, Arrival, Receipt, Binding, Kept, Stock, Movement, Price, Product]
