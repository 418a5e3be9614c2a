"""GitHub's webhook. Its reply is the same whether or not we know the repository."""

import hmac
from typing import Annotated

import msgspec
from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue

from ..models.bundles import site
from ..remotes.references import github_key
from ..settings import MB, get_settings
from .guards import same_secret

routes = Blueprint("webhook", __name__)

LARGEST_BODY = 25 * MB  # GitHub sends no more.
EVENTS = ("push", "create", "delete", "release", "repository")


class _Repository(msgspec.Struct):
    id: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | None = None
    full_name: str = ""


class _Event(msgspec.Struct):
    repository: _Repository


@routes.post("/webhooks/github")
def github() -> ResponseReturnValue:
    secret = get_settings().web.webhook_secret
    if not secret:
        abort(403, "The webhook is off; set web.webhook_secret.")
    request.max_content_length = request.max_form_memory_size = LARGEST_BODY
    body = request.get_data()
    signature = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    if not same_secret(request.headers.get("X-Hub-Signature-256", ""), signature):
        abort(403, "X-Hub-Signature-256 does not match; give GitHub the secret in web.webhook_secret.")
    event = request.headers.get("X-GitHub-Event")
    if event not in EVENTS:
        return {"status": "pong" if event == "ping" else "ignored"}
    try:
        repository = msgspec.json.decode(request.form.get("payload") or body, type=_Event).repository
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        abort(400, f"This is no event of a repository: {error}")

    from ..actors.update import updates  # Importing the actors binds them to a broker.

    if bundle_id := site.pushed_to(repository.id, github_key(repository.full_name)):
        updates.refresh_after_push(bundle_id)
    return {"status": "accepted"}, 202
