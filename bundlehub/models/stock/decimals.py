"""Quantities and prices are exact decimals. This is how they are added up and written as JSON."""

from decimal import Context
from typing import Any

import msgspec

from ...errors import BadInput

DIGITS = 18  # On each side of the decimal point.
EXACT = Context(prec=2 * DIGITS + 20)  # Wide enough that no sum of permitted numbers is rounded.

_encoder = msgspec.json.Encoder(
    decimal_format="number", enc_hook=lambda it: str(it) if isinstance(it, str) else dict(it)
)


def encode(value: Any) -> bytes:
    """JSON in which a Decimal is an exact number and a datetime is ISO 8601."""
    try:
        return _encoder.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"the body cannot be written as JSON: {error}") from None
