"""Receives the git hosts' webhooks. The reply is the same whether or not the repository is indexed."""

import hmac
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from flask import Blueprint, abort, request
from flask.blueprints import BlueprintSetupState
from flask.typing import ResponseReturnValue

from ...bundles.hosts.registry import webhook_senders
from ...errors import BadReference
from ...models.bundles import site_queries
from ...models.bundles.references import parse_remote_reference
from ...settings import MB, get_settings
from ..guards import same_secret

routes = Blueprint("webhook", __name__)

LARGEST_BODY = 25 * MB  # This is GitHub's own limit on a webhook's payload.

T = TypeVar("T")


@routes.record
def _add_route(site: BlueprintSetupState) -> None:
    kinds = ", ".join(name.lower() for name in webhook_senders())
    site.add_url_rule(f"/webhooks/<any({kinds}):kind>", view_func=receive, methods=["POST"])


def receive(kind: str) -> ResponseReturnValue:
    request.max_content_length = request.max_form_memory_size = LARGEST_BODY
    secret = get_settings().web.webhook_secret or abort(403, "The webhook is off; set web.webhook_secret.")
    name, host = next(each for each in webhook_senders().items() if each[0].lower() == kind)
    push = host.read_webhook(_CurrentRequest(name, host.webhook_header or "", secret))
    if isinstance(push, str):
        return {"status": push}

    from ...actors.update import add_update_remove  # Importing the actors binds them to a broker.

    found = {site_queries.pushed_to(push.github_id, _key_of(address)) for address in push.addresses}
    for bundle_id in filter(None, found):
        add_update_remove.refresh_after_push(bundle_id)
    return {"status": "accepted"}, 202


def _key_of(address: str) -> str:
    """The key to look a repository up by. An unreadable address gets an empty one, which matches nothing."""
    try:
        return parse_remote_reference(address, get_settings()).key
    except BadReference:
        return ""


@dataclass(frozen=True, repr=False)
class _CurrentRequest:
    """Implements `WebhookRequest` over Flask's request."""

    sender: str
    secret_header: str
    secret: str

    def signature(self) -> str:
        return hmac.new(self.secret.encode(), request.get_data(), "sha256").hexdigest()

    def authenticate(self, expected: str) -> None:
        header = self.secret_header
        if not same_secret(request.headers.get(header, ""), expected):
            abort(403, f"{header} does not match; give {self.sender} the secret in web.webhook_secret.")

    def header(self, name: str) -> str | None:
        return request.headers.get(name)

    def json(self, shape: type[T]) -> T:
        body = request.get_data()
        try:
            return msgspec.json.decode(request.form.get("payload") or body, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            abort(400, f"This is no event of a repository: {error}")
