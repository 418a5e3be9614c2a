"""Keeps our connections out of the processes that user code forks, as `multiprocessing` does.

A server sees a connection end only when every process that has it has closed it. So if a worker is killed
while its child lives, RabbitMQ would hold its queues, and PostgreSQL its locks, until the child ends.
"""

import os
import socket
from contextlib import suppress

_CAN_FORK = hasattr(os, "register_at_fork")
# Each descriptor with its socket's inode, since the number is used again once the socket is closed.
_sockets: dict[int, os.stat_result] = {}


def keep_from_children(descriptor: int) -> None:
    if _CAN_FORK:
        _sockets[descriptor] = os.fstat(descriptor)


def _let_go() -> None:
    """An unconnected socket takes each one's place, because an inherited object may yet close its number."""
    for descriptor, ours in _sockets.items():
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), ours):
                with socket.socket() as unconnected:
                    os.dup2(unconnected.fileno(), descriptor, inheritable=False)
    _sockets.clear()


if _CAN_FORK:
    os.register_at_fork(after_in_child=_let_go)
