"""The rule for a price, and for each field of a catalog entry: the newest value stands."""

from dataclasses import dataclass
from hashlib import blake2b

from .level_arithmetic import CORRECTIONS_KEPT
from .undated import follow
from .updates import Update


@dataclass(frozen=True, slots=True)
class Value:
    stamp: int
    text: str
    #: Digests of the values with this stamp that it has corrected, with spaces between.
    corrected: str = ""
    #: Whether it was copied from what was sent to several places before this one was among them.
    inherited: bool = False


def newest(old: Value | None, update: Update, text: str) -> Value:
    """Of two values with one stamp the later to arrive stands, unless it repeats an earlier one."""
    if old is None:
        return Value(update.stamp, text)
    if old.inherited and update.at is None:
        return Value(update.stamp, text)
    follow(update, old.stamp)
    if update.stamp > old.stamp:
        return Value(update.stamp, text)
    if update.stamp < old.stamp or text == old.text or _digest(text) in old.corrected.split():
        return old
    corrected = [*old.corrected.split(), _digest(old.text)][-CORRECTIONS_KEPT:]
    return Value(update.stamp, text, " ".join(corrected))


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()
