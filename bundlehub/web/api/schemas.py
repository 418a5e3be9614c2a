"""Builds the JSON Schemas of what the API answers."""

from typing import Any

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
OPTIONAL_TEXT: Schema = {"type": ["string", "null"]}
INTEGER: Schema = {"type": "integer"}
TIME: Schema = {"type": "string", "format": "date-time"}
QUANTITY: Schema = {"type": "number", "description": "Exact: parse it as a decimal, not as a float."}
NEXT: Schema = OPTIONAL_TEXT | {"description": "The address of the next page, or null on the last."}
REFERENCE = "#/components/schemas/{name}"


def named(name: str) -> Schema:
    return {"$ref": REFERENCE.format(name=name)}


def array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def record(optional: dict[str, Schema] | None = None, **required: Schema) -> Schema:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}
