"""Stock, prices and products, as a program reads them."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from datetime import datetime
from decimal import Decimal
from typing import Any

from ..models.results import Record


@dataclass(frozen=True, slots=True)
class Stock(Record):
    """How much of a SKU one location holds."""

    sku: str
    city: str | None
    location: str | None
    channel: str | None  # Set instead of city and location if the builder is per channel.
    quantity: Decimal
    at: datetime  # The time of its latest count or movement.

    def as_json(self) -> dict[str, Any]:
        return {"sku": self.sku, **_place(self), "quantity": self.quantity, "at": self.at.isoformat()}


@dataclass(frozen=True, slots=True)
class Total(Record):
    """A SKU's stock, summed over the selected locations."""

    sku: str
    quantity: Decimal
    locations: int
    at: datetime
    available: Decimal  # The sum of the quantities that are above 0.

    def as_json(self) -> dict[str, Any]:
        return {
            "sku": self.sku,
            "quantity": self.quantity,
            "available": self.available,
            "locations": self.locations,
            "at": self.at.isoformat(),
        }


@dataclass(frozen=True, slots=True)
class Price(Record):
    """A SKU's price in one currency, at a location or in a channel. `at` is the time of its update."""

    sku: str
    city: str | None
    location: str | None
    channel: str | None
    price: Decimal
    currency: str
    at: datetime
    price_list: str | None = None
    min_quantity: Decimal = Decimal(1)
    valid_from: datetime | None = None
    valid_to: datetime | None = None  # The first moment at which it is no longer in force.

    def conditions(self) -> dict[str, Any]:
        """Those of the fields after `at` that are set, as JSON has them. A plain price has none."""
        return {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, default in OPTIONAL_PRICE_FIELDS.items()
            if (value := getattr(self, name)) != default
        }

    def as_json(self) -> dict[str, Any]:
        # As text, the price keeps its trailing zeros in any JSON parser.
        price = {"price": f"{self.price:f}", "currency": self.currency}
        return {"sku": self.sku, **_place(self), **price, **self.conditions(), "at": self.at.isoformat()}


OPTIONAL_PRICE_FIELDS = {each.name: each.default for each in fields(Price) if each.default is not MISSING}


@dataclass(frozen=True, slots=True)
class Product(Record):
    """A SKU's catalog entry, at a location or in a channel. `attributes` holds any further fields."""

    sku: str
    city: str | None
    location: str | None
    channel: str | None
    name: str | None
    description: str | None
    images: tuple[str, ...]
    packaging: tuple[Mapping[str, Any], ...]
    attributes: Mapping[str, Any]  # Any other field that was sent, such as `gtin`.
    at: datetime

    def as_json(self) -> dict[str, Any]:
        own = {"sku": self.sku, **_place(self), "name": self.name, "description": self.description}
        lists = {"images": list(self.images), "packaging": list(self.packaging)}
        others = {name: value for name, value in self.attributes.items() if name not in own}
        return {**own, **lists, **others, "at": self.at.isoformat()}


def _place(row: Stock | Price | Product) -> dict[str, str | None]:
    if row.city:
        return {"city": row.city, "location": row.location}
    return {"channel": row.channel} if row.channel else {}
