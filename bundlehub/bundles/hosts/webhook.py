"""What a host's `read_webhook` is given, and what it returns."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

T = TypeVar("T")

IGNORED = "ignored"  # The status of an event that changes no bundle.


class WebhookRequest(Protocol):
    """A request that claims to come from a git host. The site implements this."""

    @property
    def secret(self) -> str:
        """The setting web.webhook_secret."""

    def signature(self) -> str:
        """The HMAC-SHA256 of the body under the secret, in hexadecimal."""

    def authenticate(self, expected: str) -> None:
        """End the request with a 403 unless the host's `webhook_header` has this value."""

    def header(self, name: str) -> str | None: ...

    def json(self, shape: type[T]) -> T:
        """Decode the event, or end the request with a 400 if it has another shape."""


@dataclass(frozen=True)
class Push:
    """A repository has changed. It may be indexed under any of these addresses, such as HTTPS or SSH."""

    addresses: tuple[str, ...]
    github_id: int | None = None
