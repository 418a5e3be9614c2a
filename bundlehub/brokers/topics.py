"""Routing keys and the bindings that take them, as a topic exchange reads them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Generic, TypeVar

#: Starts the names of the exchanges and queues that record the owners of all queues on a virtual host.
OWNERS = "bundlehub.owners"


@dataclass(frozen=True, slots=True)
class Route:
    """A queue and its bindings."""

    queue: str
    bindings: tuple[str, ...]
    #: Its bindings to foreign exchanges, which we did not declare. Each is an exchange and a routing key.
    foreign: tuple[tuple[str, str], ...] = field(default=(), kw_only=True)

    def claims(self, binding: str) -> bool:
        """Whether a message that matches this binding counts as routed.

        A wildcard over other queues' keys only gets a copy. If no other queue claims the message, it is still
        kept as unrouted.
        """
        return not has_wildcard(binding) or binding.startswith(f"{self.queue}.")

    def takes(self, routing_key: str) -> bool:
        return any(matches(binding, routing_key) for binding in self.bindings)

    def is_home_of(self, routing_key: str) -> bool:
        """Whether the queue claims messages with this key, and does not just get a copy of them."""
        return any(matches(binding, routing_key) and self.claims(binding) for binding in self.bindings)


R = TypeVar("R", bound=Route)


class RouteIndex(Generic[R]):
    """Finds the routes that take a key, and tries only those that name it or have a wildcard."""

    def __init__(self, routes: Iterable[R]) -> None:
        self.routes = list(routes)
        self.positions: dict[str | None, set[int]] = defaultdict(set)  # None stands for all wildcards.
        for position, route in enumerate(self.routes):
            for binding in route.bindings:
                self.positions[None if has_wildcard(binding) else binding].add(position)

    def takers(self, routing_key: str) -> list[R]:
        candidates = sorted(self.positions[None].union(self.positions.get(routing_key, ())))
        return [self.routes[i] for i in candidates if self.routes[i].takes(routing_key)]


def unrouted_queue(exchange: str) -> str:
    return f"{exchange}.unrouted"


def has_wildcard(binding: str) -> bool:
    return "*" in binding or "#" in binding


def matches(binding: str, routing_key: str) -> bool:
    """`*` stands for one word and `#` for any number."""
    if not has_wildcard(binding):
        return binding == routing_key
    return _pattern(binding).fullmatch(f".{routing_key}") is not None


@lru_cache(maxsize=4096)
def _pattern(binding: str) -> re.Pattern[str]:
    wildcards = {"*": r"\.[^.]*", "#": r"(?:\.[^.]*)*"}
    return re.compile("".join(wildcards.get(word) or re.escape(f".{word}") for word in binding.split(".")))
