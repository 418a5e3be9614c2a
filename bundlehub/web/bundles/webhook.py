"""The webhooks of GitHub, GitLab and Gitea. A reply is the same whether or not we know the repository."""

import hmac
from contextlib import suppress
from typing import Annotated, TypeVar

import msgspec
from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue

from ...errors import BadReference
from ...models.bundles import site_queries
from ...models.bundles.references import github_key, parse_remote_reference
from ...settings import MB, get_settings
from ..guards import same_secret

routes = Blueprint("webhook", __name__)

LARGEST_BODY = 25 * MB  # GitHub sends no more.
EVENTS = ("push", "create", "delete", "release", "repository")
GITLAB_EVENTS = ("Push Hook", "Tag Push Hook", "Release Hook")

T = TypeVar("T")


class _Repository(msgspec.Struct):
    id: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | None = None
    full_name: str = ""
    html_url: str = ""
    ssh_url: str = ""


class _Event(msgspec.Struct):
    repository: _Repository


class _Project(msgspec.Struct):
    web_url: str
    git_ssh_url: str = ""


class _GitLabEvent(msgspec.Struct):
    project: _Project


@routes.post("/webhooks/github")
def github() -> ResponseReturnValue:
    _check_signature("GitHub")
    if (event := request.headers.get("X-GitHub-Event")) not in EVENTS:
        return {"status": "pong" if event == "ping" else "ignored"}
    repository = _read(_Event).repository
    return _refresh([site_queries.pushed_to(repository.id, github_key(repository.full_name))])


@routes.post("/webhooks/gitea")
@routes.post("/webhooks/forgejo")
def gitea() -> ResponseReturnValue:
    """Both send GitHub's headers beside their own. Their ids mean nothing to us."""
    _check_signature("the host")
    if request.headers.get("X-GitHub-Event") not in EVENTS:
        return {"status": "ignored"}
    repository = _read(_Event).repository
    return _refresh([_bundle_at(repository.html_url), _bundle_at(repository.ssh_url)])


@routes.post("/webhooks/gitlab")
def gitlab() -> ResponseReturnValue:
    if not same_secret(request.headers.get("X-Gitlab-Token", ""), _secret()):
        abort(403, "X-Gitlab-Token does not match; give GitLab the secret in web.webhook_secret.")
    if request.headers.get("X-Gitlab-Event") not in GITLAB_EVENTS:
        return {"status": "ignored"}
    project = _read(_GitLabEvent).project
    return _refresh([_bundle_at(project.web_url), _bundle_at(project.git_ssh_url)])


def _secret() -> str:
    request.max_content_length = request.max_form_memory_size = LARGEST_BODY
    return get_settings().web.webhook_secret or abort(403, "The webhook is off; set web.webhook_secret.")


def _check_signature(sender: str) -> None:
    key = _secret().encode()
    signature = f"sha256={hmac.new(key, request.get_data(), 'sha256').hexdigest()}"
    if not same_secret(request.headers.get("X-Hub-Signature-256", ""), signature):
        abort(403, f"X-Hub-Signature-256 does not match; give {sender} the secret in web.webhook_secret.")


def _read(shape: type[T]) -> T:
    body = request.get_data()
    try:
        return msgspec.json.decode(request.form.get("payload") or body, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        abort(400, f"This is no event of a repository: {error}")


def _bundle_at(url: str) -> int | None:
    with suppress(BadReference):
        return site_queries.pushed_to(None, parse_remote_reference(url, get_settings()).key)
    return None


def _refresh(bundle_ids: list[int | None]) -> ResponseReturnValue:
    from ...actors.update import add_update_remove  # Importing the actors binds them to a broker.

    for bundle_id in set(filter(None, bundle_ids)):
        add_update_remove.refresh_after_push(bundle_id)
    return {"status": "accepted"}, 202
