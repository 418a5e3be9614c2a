"""The rule for a price, and for each field of a catalog entry: the newest value wins."""

from dataclasses import dataclass
from hashlib import blake2b

from .level_arithmetic import CORRECTIONS_KEPT
from .undated import follow
from .updates import Update


@dataclass(frozen=True, slots=True)
class Value:
    stamp: int
    text: str
    #: Digests of the earlier values with the same stamp that this one replaced, with spaces between.
    corrected: str = ""
    #: Whether it was copied from a shared message that was sent before this place existed.
    inherited: bool = False


def newest(old: Value | None, update: Update, text: str) -> Value:
    """Of two values with the same stamp, the later arrival wins, unless it repeats an earlier one."""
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
