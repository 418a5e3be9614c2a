"""The actors that the settings generate for locations and channels, and the consumers that feed them."""

from contextlib import suppress

from ...errors import SettingsError
from ..middleware.boot import boot_checks
from ..wiring import broker
from . import upkeep as upkeep
from .generated import find_actor, register_actors
from .handlers import Origin
from .publishing import publish, replay
from .supervisor import Locations, check_layout
from .topology import layout, queue_names, retired_queues

__all__ = ["Origin", "find_actor", "publish", "queue_names", "replay", "retired_queues"]

broker.add_middleware(Locations())
boot_checks.append(check_layout)
with suppress(SettingsError):  # Reported by whatever first needs the layout, a worker's boot included.
    register_actors(layout.queues)
