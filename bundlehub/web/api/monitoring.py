"""What a load balancer and Prometheus ask."""

from flask.typing import ResponseReturnValue

from ...models.fetching import ping
from .routes import routes


@routes.get("/health")
def health() -> ResponseReturnValue:
    """Whether this site can answer. Failures and idle queues are no reason to take it out of service."""
    ping()
    return {"healthy": True}, {"Cache-Control": "no-store"}
