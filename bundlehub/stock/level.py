"""The arithmetic of one SKU's stock at one location."""

from dataclasses import dataclass
from decimal import Decimal

from ..clock import NEVER
from .bodies import EXACT, Count, Move

ZERO = Decimal(0)


@dataclass(slots=True)
class Level:
    """Stock is `counted + moved`: the latest count, and the sum of the movements stamped after it.

    `baseline` is the part of `moved` whose movements were folded; none of those is later than `folded_until`.
    """

    counted: Decimal = ZERO
    moved: Decimal = ZERO
    baseline: Decimal = ZERO
    counted_at: int = NEVER
    moved_at: int = NEVER
    folded_until: int = NEVER

    def is_compacted_at(self, stamp: int) -> bool:
        """Whether folding has forgotten movements that a message with this stamp must be compared with."""
        return self.counted_at < stamp <= self.folded_until

    def move(self, move: Move) -> None:
        if move.stamp > self.counted_at:
            self.moved = EXACT.add(self.moved, move.change)
            self.moved_at = max(self.moved_at, move.stamp)

    def splits_movements(self, count: Count) -> bool:
        return self.counted_at < count.stamp < self.moved_at

    def count(self, count: Count, covered: Decimal) -> None:
        """`covered` sums the recorded movements between the last count and this one, if it splits them."""
        if count.stamp == self.counted_at:
            self.counted = min(self.counted, count.quantity)
        elif count.stamp > self.counted_at:
            included = EXACT.add(self.baseline, covered) if self.splits_movements(count) else self.moved
            self.moved = EXACT.subtract(self.moved, included)
            self.counted, self.counted_at, self.baseline = count.quantity, count.stamp, ZERO

    def fold(self, stamp: int, change: Decimal) -> None:
        if stamp > self.counted_at:
            self.baseline = EXACT.add(self.baseline, change)
            self.folded_until = max(self.folded_until, stamp)


def plain(number: Decimal) -> int | Decimal:
    """The number without trailing zeros, so that it reads the same whatever was added up to reach it."""
    return int(number) if number == number.to_integral_value() else number.normalize(EXACT)
