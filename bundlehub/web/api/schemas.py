"""The JSON Schemas of what the API answers."""

from typing import Any

import msgspec

from ...bundles.records import Bundle, BundleSummary

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
OPTIONAL_TEXT: Schema = {"type": ["string", "null"]}
INTEGER: Schema = {"type": "integer"}
TIME: Schema = {"type": "string", "format": "date-time"}
QUANTITY: Schema = {"type": "number", "description": "Exact: parse it as a decimal, not as a float."}
NEXT: Schema = OPTIONAL_TEXT | {"description": "The address of the next page, or null on the last."}
_PLACE = {"city": TEXT, "location": TEXT, "channel": TEXT}
_REFERENCE = "#/components/schemas/{name}"


def named(name: str) -> Schema:
    return {"$ref": _REFERENCE.format(name=name)}


def array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def record(optional: dict[str, Schema] | None = None, **required: Schema) -> Schema:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def components() -> dict[str, Schema]:
    """The bundles' schemas come from the records themselves, and so cannot fall behind them."""
    _, schemas = msgspec.json.schema_components((Bundle, BundleSummary), ref_template=_REFERENCE)
    summary, bundle = schemas["BundleSummary"], schemas["Bundle"]
    summary["description"] = "A bundle in a list."
    summary["properties"]["api_url"] = TEXT
    summary["required"].append("api_url")
    bundle["description"] = "Visitors get no url, aliases, found_by, reason, extras or state of the pipeline."
    bundle["required"] = ["name", "status", "package", "score", "score_details", "symfony", "commits", "tags"]
    price = TEXT | {"pattern": r"^[0-9]+(\.[0-9]+)?$"}
    product = record(
        _PLACE,
        sku=TEXT,
        name=OPTIONAL_TEXT,
        description=OPTIONAL_TEXT,
        images=array(TEXT),
        packaging=array({"type": "object"}),
        at=TIME,
    )
    return {
        **schemas,
        "Stock": record(_PLACE, sku=TEXT, quantity=QUANTITY, at=TIME),
        "Total": record(sku=TEXT, quantity=QUANTITY, locations=INTEGER, at=TIME),
        "Price": record(_PLACE, sku=TEXT, price=price, currency=TEXT, at=TIME),
        "Product": product | {"additionalProperties": {"description": "Any other field that was sent."}},
        "Error": record(error=TEXT),
    }
