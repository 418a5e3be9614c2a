"""Keeps the stock half's tables from growing without bound."""

import time

from ...clock import DAY, HOUR, stamp_now
from ...models.arrivals import Receipt
from ...models.kept import Kept
from ...models.stock import Movement
from ...settings import get_settings
from ..middleware.chores import chore

ROWS_AT_A_TIME = 2000
LONGEST_SECONDS = 5  # Other chores wait for this one.


@chore(get_settings().sweep_seconds)
def fold_movements() -> None:
    moment, deadline = stamp_now(), time.monotonic() + LONGEST_SECONDS
    before = moment - int(get_settings().movement_days * DAY)
    Kept.drop_markers(moment - HOUR)
    while time.monotonic() < deadline:
        if not Movement.fold(before, ROWS_AT_A_TIME) + Receipt.forget(moment - DAY, ROWS_AT_A_TIME):
            break
