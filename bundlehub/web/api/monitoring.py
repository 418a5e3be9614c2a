"""What a load balancer and Prometheus ask."""

from flask import Response
from flask.typing import ResponseReturnValue

from ...models.fetching import ping
from .token import require_token


def health() -> ResponseReturnValue:
    """Whether this site can answer. Failures and idle queues are no reason to take it out of service."""
    ping()
    return {"healthy": True}, {"Cache-Control": "no-store"}


def metrics() -> Response:
    require_token()
    from ...actors import app  # Importing the actors binds them to a broker.
    from ...operations.metrics import exposition

    app.import_modules()  # Their stages may have queues of their own.
    return Response(exposition(), content_type="text/plain; version=0.0.4; charset=utf-8")


ROUTES = {"/health": health, "/metrics": metrics}
