"""The arithmetic of one SKU's stock at one location."""

from collections import deque
from decimal import Decimal
from hashlib import blake2b

from msgspec import Struct

from ...clock import NEVER
from .decimals import EXACT
from .undated import follow, is_within_second
from .updates import Count, Move, Update

ZERO = Decimal(0)
COUNTS_KEPT = 10
CORRECTIONS_KEPT = 100
MARK_BYTES = 6
#: `Level.counts` starts with this once the history before its first count has been forgotten.
CUT = "~"


class Level(Struct, gc=False):
    """Stock is `counted + moved`: the latest count, and the sum of the movements stamped after it.

    Old movements are folded: their rows are deleted and only their sum is kept. `baseline` is that part of
    `moved`, and `folded_until` is the stamp of the latest folded movement.

    `counts` lists the latest counts that changed the stock, as `STAMP:QUANTITY` with spaces between. They are
    stored in the level's own row, because a separate table would double the writes of a snapshot.
    """

    counted: Decimal = ZERO
    moved: Decimal = ZERO
    baseline: Decimal = ZERO
    counted_at: int = NEVER
    moved_at: int = NEVER
    folded_until: int = NEVER
    undated_at: int = NEVER  # The stamp of the latest update that had no `at`.
    listed: int = 0  # Identifies the last snapshot that had this SKU.
    counts: str = ""
    count_marks: str = ""  # The `repeat_mark` of each count with the stamp `counted_at`, with spaces between.

    @property
    def quantity(self) -> Decimal:
        return EXACT.add(self.counted, self.moved)

    def is_compacted_at(self, stamp: int) -> bool:
        """Whether folding has forgotten movements that a message with this stamp must be compared with."""
        return self.counted_at < stamp <= self.folded_until

    def order(self, update: Update) -> None:
        """Adjust an update's stamp to the queue's order, where times alone cannot say which came first."""
        if update.at is None:
            if update.reorder_until != NEVER:
                follow(update, max(self.counted_at, self.moved_at, self.undated_at))
            if update.stamp > self.undated_at:
                self.undated_at = update.stamp
        elif (
            self.undated_at >= update.at
            and is_within_second(self.undated_at, update.at)
            and update.at != self.counted_at
        ):
            update.stamp = self.undated_at + 1

    def move(self, move: Move) -> None:
        if move.stamp > self.counted_at:
            self.moved = EXACT.add(self.moved, move.change)
            if move.stamp > self.moved_at:
                self.moved_at = move.stamp

    def splits_movements(self, count: Count) -> bool:
        """Whether the count is late, so that it includes some of the movements in `moved` and not others."""
        return self.counted_at < count.stamp < self.moved_at

    def count(self, count: Count, movements: deque[tuple[int, Decimal]] | None) -> None:
        """Apply a count. A late one removes the movements that it includes from the front of `movements`."""
        if count.stamp == self.counted_at:
            self._correct(count)
        elif count.stamp > self.counted_at:
            included = self.moved
            if count.stamp < self.moved_at:
                included = self.baseline
                while movements and movements[0][0] <= count.stamp:
                    included = EXACT.add(included, movements.popleft()[1])
            if self.folded_until > self.counted_at:
                self.counts = CUT
            if self.counts in ("", CUT) or count.quantity != EXACT.add(self.counted, included):
                self._remember(count.stamp, count.quantity, COUNTS_KEPT)
            self.moved = ZERO if included is self.moved else EXACT.subtract(self.moved, included)
            self.counted, self.counted_at, self.baseline = count.quantity, count.stamp, ZERO
            self.count_marks = count.sent_as and repeat_mark(count.sent_as, plain(count.quantity))

    def fold(self, stamp: int, change: Decimal) -> None:
        if stamp > self.counted_at:
            self.baseline = EXACT.add(self.baseline, change)
            self.folded_until = max(self.folded_until, stamp)
        else:
            self.counts = " ".join([CUT, *(f"{at}:{n}" for at, n in self.past_counts() if at >= stamp)])

    def past_counts(self) -> list[tuple[int, Decimal]]:
        pairs = (each.split(":") for each in self.counts.removeprefix(CUT).split())
        return [(int(stamp), Decimal(quantity)) for stamp, quantity in pairs]

    def _correct(self, count: Count) -> None:
        """Of two counts with the same stamp, the later arrival wins, unless it repeats an earlier one."""
        earlier = [quantity for stamp, quantity in self.past_counts() if stamp == count.stamp]
        if not count.sent_as and count.quantity in (self.counted, *earlier):
            return
        # A quantity that came without an id is a repeat under any id.
        marks = self.count_marks.split() or [repeat_mark("", plain(n)) for n in (*earlier, self.counted)]
        mark = repeat_mark(count.sent_as, plain(count.quantity))
        if mark in marks or repeat_mark("", plain(count.quantity)) in marks:
            return
        self.count_marks = " ".join([*marks, mark][-CORRECTIONS_KEPT:])
        if count.quantity != self.counted:
            if not earlier:
                self._remember(count.stamp, self.counted, CORRECTIONS_KEPT)
            self._remember(count.stamp, count.quantity, CORRECTIONS_KEPT)
            self.counted = count.quantity

    def _remember(self, stamp: int, quantity: Decimal, most: int) -> None:
        self.counts = f"{self.counts} {stamp}:{quantity}"
        if (extra := self.counts.count(":") - most) > 0:
            self.counts = f"{CUT} {self.counts.split(' ', extra + 1)[-1]}"


def repeat_mark(sent_as: str, value: object) -> str:
    """A digest that an update shares only with its own repeats."""
    return blake2b(f"{sent_as} {value}".encode(), digest_size=MARK_BYTES).hexdigest()


def plain(number: Decimal) -> int | Decimal:
    """Drop trailing zeros, so that the number reads the same whatever was added up to reach it."""
    return int(number) if number == number.to_integral_value() else number.normalize(EXACT)
