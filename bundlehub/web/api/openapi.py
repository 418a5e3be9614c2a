"""The OpenAPI document. A test holds it against the routes and their answers."""

from importlib.metadata import version
from typing import Any

from flask import request

from ...halves import parts_of
from ...settings import get_settings
from . import describing as describe
from . import senders
from .schemas import (
    TEXT,
    record,
)


def document() -> dict[str, Any]:
    paths: dict[str, Any] = {}
    schemas = {"Error": record(error=TEXT)}
    for half in parts_of("bundlehub.web.api", get_settings()):
        paths |= half.paths()
        schemas |= half.schemas()
    schemes = {
        "token": {"type": "http", "scheme": "bearer", "description": "The setting web.api_token."},
        "sender": {"type": "http", "scheme": "bearer", "description": "The token in a sender's token_env."},
        "operator": {
            "type": "http",
            "scheme": "basic",
            "description": "Any name, and web.operator_password.",
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "bundlehub", "version": version("bundlehub")},
        "servers": [{"url": request.script_root or "/"}],
        "paths": paths | senders.paths() | _service_paths(),
        "components": {"schemas": schemas, "securitySchemes": schemes},
    }


def _service_paths() -> dict[str, Any]:
    return {
        "/health": describe.get(
            "getHealth", "Whether the site can answer", record(healthy={"type": "boolean"})
        ),
        "/metrics": describe.get(
            "getMetrics", "Gauges for Prometheus", TEXT, "text/plain", errors=(401,), **describe.NEEDS_TOKEN
        ),
        "/api/openapi.json": describe.get("getDocument", "This document", {"type": "object"}),
    }


ROUTES = {"/api/openapi.json": document}
