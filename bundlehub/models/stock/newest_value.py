"""The rule for a price, and for each field of a catalog entry: the newest value wins."""

from collections.abc import Mapping
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from .level_arithmetic import CORRECTIONS_KEPT, MARK_BYTES, repeat_mark
from .undated import follow
from .updates import Update

#: The text of a price that was ended or a field that was deleted. It stays stored, so that a late message
#: cannot bring the old value back.
GONE = ""
#: A catalog entry's deletion is stored under this name, where it stands for the fields that come later.
ALL_FIELDS = ""


class Value(Struct, frozen=True, gc=False):
    stamp: int
    text: str
    #: What shows a repeat among the updates with this stamp, with spaces between: the `repeat_mark` of each
    #: that had an id, the `_digest` of each that had none, and the mark without an id of each replaced value.
    corrected: str = ""
    #: Whether it was copied from a shared message that was sent before this place existed.
    inherited: bool = False
    #: Whether this is the price that the latest `price.changed` gave as the one in force.
    announced: bool = False


#: A SKU, and a name: that of a product's field, or one made from a price's terms.
ValueKey = tuple[str, str]
Values = dict[ValueKey, Value]
#: Values to be written, where None removes the row.
NewValues = Mapping[ValueKey, Value | None]


def newest(old: Value | None, update: Update, text: str) -> Value:
    """Of two values with the same stamp, the later arrival wins, unless it repeats an earlier one."""
    mark = update.sent_as and repeat_mark(update.sent_as, text)
    if old is None or (old.inherited and update.at is None):
        return Value(update.stamp, text, mark)
    follow(update, old.stamp)
    if update.stamp != old.stamp:
        return Value(update.stamp, text, mark) if update.stamp > old.stamp else old
    known = old.corrected.split()
    if not mark and (text == old.text or repeat_mark("", text) in known):
        return old
    if not any(len(each) == 2 * MARK_BYTES for each in known):  # Then the stored value had no id.
        known.append(_digest(old.text))
    if mark in known or _digest(text) in known:
        return old
    corrected = " ".join([*known, mark or _digest(text), repeat_mark("", old.text)][-2 * CORRECTIONS_KEPT :])
    return replace(old, corrected=corrected) if text == old.text else Value(update.stamp, text, corrected)


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()
