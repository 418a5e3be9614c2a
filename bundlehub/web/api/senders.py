"""Takes a named sender's messages over HTTP."""

import threading
import time
from collections import Counter
from typing import Any

from flask import abort, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import RequestEntityTooLarge, TooManyRequests, Unauthorized

from ...errors import BadInput, LimitExceeded
from ...settings import get_settings
from ...stock.messages.bodies import CHECKED
from ...stock.queues.publishing import NotItsType, publish, queues_for
from ...stock.queues.topology import topology_of
from ..guards import same_secret
from . import describing as describe
from .schemas import TEXT, named, record
from .token import bearer_token

RULE = "/api/senders/<name>/<key>"
LONGEST_IDEMPOTENCY_KEY = 128  # With the sender's name, it must fit into a movement's id.


class Allowance:
    """Counts each sender's requests in the current minute. It needs no database, as sending needs none."""

    def __init__(self) -> None:
        self.lock, self.minute, self.requests = threading.Lock(), 0, Counter[str]()

    def spend(self, sender: str, limit: int) -> None:
        minute, second = divmod(int(time.monotonic()), 60)
        with self.lock:
            if minute != self.minute:
                self.minute, self.requests = minute, Counter()
            self.requests[sender] += 1
            if self.requests[sender] > limit:
                text = f"More than {limit:,} requests in a minute (web.sends_per_minute)."
                raise TooManyRequests(text, retry_after=60 - second)


def receive(allowance: Allowance, name: str, key: str) -> ResponseReturnValue:
    settings = get_settings()
    token = settings.sender_tokens().get(name)
    if not (same_secret(bearer_token(), token or "") and token):
        raise Unauthorized(
            "Send this sender's own token as `Authorization: Bearer TOKEN`.",
            www_authenticate=WWWAuthenticate("bearer"),
        )
    allowance.spend(name, settings.web.sends_per_minute)
    topology = topology_of(settings)
    try:
        queues = queues_for(topology, key, name)
        body = _body(settings.limits.message_kb)
        if body.startswith(CHECKED):  # No mapping would apply to it, and so no check of its sender.
            raise BadInput('the field "bundlehub" marks a body that `publish --file` made; leave it out')
        if not any(queue.senders[name].adapter for queue in queues):
            topology.reader.json(body)
        message_id = publish(key, body, message_id=_message_id(name), sender=name)
    except NotItsType as error:
        abort(403, str(error))
    except LimitExceeded as error:
        abort(413, str(error))
    return {"id": message_id, "kept": not queues}, 202


def _body(most_kb: float) -> bytes:
    # A body without a stated length is cut at this limit with no error. The extra byte makes it too large.
    request.max_content_length = int(most_kb * 1024) + 1
    try:
        return request.get_data()
    except RequestEntityTooLarge:
        raise LimitExceeded(f"the body has more than {most_kb:g} kB (limits.message_kb)") from None


def _message_id(sender: str) -> str | None:
    """Two senders may choose the same key, so the id has the sender's name too."""
    if (key := request.headers.get("Idempotency-Key")) is None:
        return None
    key = key.strip().strip('"')
    if not (0 < len(key) <= LONGEST_IDEMPOTENCY_KEY and key.isascii() and key.isprintable()):
        raise BadInput(
            f"Idempotency-Key must be 1 to {LONGEST_IDEMPOTENCY_KEY} characters of printable ASCII"
        )
    return f"{sender}:{key}"


def paths() -> dict[str, Any]:
    def parameter(name: str, where: str, description: str) -> dict[str, Any]:
        return describe.query(name, description) | {"in": where, "required": where == "path"}

    refusals = {
        "403": "The sender has no mapping for this type.",
        "413": "The body is past a limit.",
        "429": "The sender has made too many requests in this minute.",
    }
    accepted = describe.answer("The broker has the message.", record(id=TEXT, kept={"type": "boolean"}))
    operation = {
        "operationId": "send",
        "summary": "Send one message as a named sender",
        "security": [{"sender": []}],
        "parameters": [
            parameter("name", "path", "The sender's name in the settings."),
            parameter("key", "path", "A routing key, or a type alone."),
            parameter("Idempotency-Key", "header", "The same for each try of one message."),
        ],
        "requestBody": {"required": True, "content": {"*/*": {}}},
        "responses": {
            "202": accepted,
            **describe.error_answers(400, 401, 503),
            **{code: describe.answer(text, named("Error")) for code, text in refusals.items()},
        },
    }
    return {"/api/senders/{name}/{key}": {"post": operation}}
