"""`RestHost`, the base class for a host whose JSON API takes a bearer token."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from typing import ClassVar, TypeVar

import msgspec

from ...errors import AccessDenied, BadToken, SettingsError, Unavailable
from ..http.get import Reply, get
from .host import Host

T = TypeVar("T")


class _Error(msgspec.Struct):
    message: str


class RestHost(Host):
    """Makes the requests and explains their errors. Every address is relative to `api_path`."""

    has_api = True
    #: The API's path under the host's URL.
    api_path: ClassVar[str]
    #: A cheap address that any valid token may read, which `doctor` tries.
    check_address: ClassVar[str]
    #: The scopes that the token needs, for error messages.
    token_scopes: ClassVar[str]

    def check_api(self) -> str:
        self._get(self.check_address).json(object)
        if self.has_token:
            return "takes the token"
        return "answers; without token_env it shows only what is public"

    def get_one(self, address: str, shape: type[T]) -> T | None:
        """Decode the reply, or return None if the host says that there is no such thing."""
        reply = self._get(address)
        return None if _says_not_found(reply) else reply.json(shape)

    def get_pages(self, organisation: str, address_of: Callable[[int], str], shape: type[T]) -> Iterator[T]:
        """Yield the items of an organisation's listing, whose pages are numbered from 1."""
        previous = None
        for page in count(1):
            items = self.get_one(address_of(page), list[shape])  # type: ignore[valid-type]
            if items is None:
                raise SettingsError(
                    f"sources.organisations: {self.name} has no {organisation!r}, or hides it from our token"
                )
            # A short page is not the last, since a host may cap the page size below what we ask for.
            # A repeated page means that the host ignores the page number.
            if not items or items == previous:
                return
            yield from items
            previous = items

    def _get(self, address: str) -> Reply:
        token = self.token()
        with self._gate():
            reply = get("the API", f"{self.url}/{self.api_path}/{address}", self.settings, token=token)
            if reply.status in (401, 403) and token:
                raise BadToken(
                    f"{self.name} refuses the token (HTTP {reply.status}); "
                    f"set {self.token_setting} to a valid one with {self.token_scopes}"
                )
        if reply.status in (401, 403):
            raise AccessDenied(f"{self.name} wants a token (HTTP {reply.status}); name one in git_hosts")
        if reply.status >= 400 and not _says_not_found(reply):
            raise Unavailable(f"{reply.service} answered {reply.status}; check its kind in git_hosts")
        return reply

    def _gate(self) -> AbstractContextManager[object]:
        if not self.uses_database:
            return nullcontext()
        # Imported late, because checking the settings loads the hosts and should not load the database.
        from ...models.bundles.service_health import calling

        return calling(self.api_name)


def _says_not_found(reply: Reply) -> bool:
    """Only a 404 with the API's own error body counts, since a proxy may send any status in an outage."""
    try:
        reply.body.seek(0)
        return reply.status == 404 and bool(msgspec.json.decode(reply.body.read(), type=_Error))
    except (msgspec.DecodeError, ValueError):
        return False
