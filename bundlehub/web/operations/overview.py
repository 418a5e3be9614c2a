"""What needs a person, and how the queues, the locations and the bundles are doing."""

from flask import Blueprint, render_template

from ...models.queues.previews import Previews
from .stock import places

routes = Blueprint("overview", __name__)

LATEST_FAILURES = 3


@routes.get("")
def page() -> str:
    from ... import actors  # noqa: F401 - importing them declares their queues, on the host's broker
    from ...operations import health

    return render_template(
        "operations/overview.html",
        report=health.report(),
        failures=Previews.of_failures()[0:LATEST_FAILURES],
        places=places(),
    )
