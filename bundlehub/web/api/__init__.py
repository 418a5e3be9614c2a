"""What programs read and send over HTTP. `openapi.py` describes all of it.

Each half has a module here with its `ROUTES`, and with the `paths` and `schemas` that describe them.
"""

from functools import partial

from flask import Blueprint

from ...halves import parts_of
from ...settings import Settings
from . import monitoring, openapi, senders


def blueprint(settings: Settings) -> Blueprint:
    routes = Blueprint("api", __name__)
    for part in (monitoring, openapi, *parts_of(__name__, settings)):
        for rule, view in part.ROUTES.items():
            routes.get(rule)(view)
    routes.post(senders.RULE, endpoint="send")(partial(senders.receive, senders.Allowance()))
    return routes
