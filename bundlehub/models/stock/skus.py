"""The one spelling in which a SKU is stored and looked up."""

import unicodedata


def composed(sku: str) -> str:
    """Unicode can write "é" as one character, or as "e" and an accent. Both mean the same SKU."""
    return unicodedata.normalize("NFC", sku)
