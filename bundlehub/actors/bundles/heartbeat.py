"""Keeps telling the database which work is in hand, so that the sweep does not send it again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...settings import get_settings
from ..middleware.chores import chore

_in_hand: set[Callable[[], object]] = set()


@contextmanager
def in_hand(touch: Callable[[], object]) -> Iterator[None]:
    _in_hand.add(touch)
    try:
        yield
    finally:
        _in_hand.discard(touch)


@chore(get_settings().sweep_seconds / 2, everywhere=True)
def heartbeat() -> None:
    for touch in list(_in_hand):
        touch()
