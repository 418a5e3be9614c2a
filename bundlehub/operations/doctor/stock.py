"""Checks the location queues that the settings describe, and their handlers."""

from collections.abc import Iterator

from ...settings import Settings
from ...stock.queues.location_actor import check_layout
from ...stock.queues.topology import topology_of
from . import Check


def checks(settings: Settings) -> Iterator[tuple[str, Check]]:
    if settings.locations or settings.channels or settings.builders:
        yield "location queues", _layout


def _layout(settings: Settings) -> str:
    queues = topology_of(settings).queues
    check_layout(queues)
    return f"the settings describe {len(queues)}"
