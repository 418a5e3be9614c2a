"""Groups failures whose reasons differ only in the values that they quote."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from hashlib import blake2b

from ..rows import tuples
from .failures import Failure

#: With this many failures, a cause is a flood and is listed once.
FLOOD = 5
_PAGE_ROWS = 2000
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# Our own field names stand in double quotes, and belong to the cause. So does a name before its samples.
_VALUES = re.compile(
    rf"""("\w+"|{_QUOTED}(?= \())"""
    rf"|^item \d+: |{_QUOTED}(?:(?:, | or ){_QUOTED}(?! \())*|-?\b\d[\w:.,+-]*"
)


@dataclass
class Cause:
    """Failures with one cause. `key` identifies it, and the other fields are those of the oldest failure."""

    key: str
    failed_at: datetime
    reason: str
    ids: "array[int]" = field(default_factory=lambda: array("q"))
    queues: set[str] = field(default_factory=set)

    @property
    def is_flood(self) -> bool:
        return len(self.ids) >= FLOOD

    @property
    def where(self) -> str:
        return min(self.queues) if len(self.queues) == 1 else f"{len(self.queues):,} queues"


@lru_cache(maxsize=1024)
def cause_of(reason: str) -> str:
    wording = _VALUES.sub(lambda found: found[1] or "", reason)
    return blake2b(wording.encode(errors="replace"), digest_size=8).hexdigest()


def causes(newest: int | None = None) -> list[Cause]:
    """Group all failures, or only so many of the newest. The cause that first appeared comes first."""
    found: dict[str, Cause] = {}
    for id, failed_at, queue, reason in _rows(newest):
        if (cause := found.get(key := cause_of(reason))) is None:
            cause = found[key] = Cause(key, failed_at, reason)
        cause.ids.append(id)
        cause.queues.add(queue)
    return list(found.values())


def _rows(newest: int | None) -> Iterator[tuple[int, datetime, str, str]]:
    last = newest and Failure.select(Failure.id).order_by(Failure.id.desc()).offset(newest).limit(1).scalar()
    query = Failure.select(Failure.id, Failure.failed_at, Failure.queue, Failure.reason).order_by(Failure.id)
    while page := list(tuples(query.where(Failure.id > (last or 0)).limit(_PAGE_ROWS))):
        yield from page
        last = page[-1][0]
