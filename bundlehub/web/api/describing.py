"""Builds the pieces of the OpenAPI document: operations, parameters and answers."""

from typing import Any

from .schemas import INTEGER, TEXT, Schema, named

JSON = "application/json"
_ERRORS = {
    400: "A parameter is wrong.",
    401: "The token is missing or wrong.",
    403: "The signature is missing or wrong.",
    404: "It does not exist, or it is private.",
    503: "The database or the broker is down.",
}
NEEDS_TOKEN: dict[str, Any] = {"security": [{"token": []}]}


def get(
    name: str, summary: str, schema: Schema, media: str = JSON, *, errors: tuple[int, ...] = (), **more: Any
) -> dict[str, Any]:
    responses = {"200": answer(f"{summary}.", schema, media), **error_answers(*errors)}
    responses |= error_answers(503) if media == JSON else {"503": {"description": _ERRORS[503]}}
    return {"get": {"operationId": name, "summary": summary, "responses": responses, **more}}


def error_answers(*codes: int) -> dict[str, Any]:
    return {str(code): answer(_ERRORS[code], named("Error")) for code in codes}


def answer(description: str, schema: Schema, media: str = JSON) -> dict[str, Any]:
    return {"description": description, "content": {media: {"schema": schema}}}


def query(name: str, description: str, schema: Schema = TEXT) -> dict[str, Any]:
    return {"name": name, "in": "query", "description": description, "schema": schema}


def number(default: int, most: int) -> Schema:
    return INTEGER | {"minimum": 1, "maximum": most, "default": default}
