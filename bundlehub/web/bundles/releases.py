"""The grid of releases against Symfony versions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any

from ...bundles.records import Tag
from ...composer.symfony import RELEASE_DATES, maintained
from ...composer.versions import parse_version

RECENT_ROWS, MOST_ROWS = 5, 200

Row = list[Tag]  # Consecutive releases with the same requirements, highest first.


@dataclass(frozen=True)
class Grid:
    minors: list[str]  # The maintained ones and the one that was asked for, newest first.
    recent: list[Row]
    others: list[Row]
    left_out: int  # Releases below the last row.


def grid(tags: Sequence[Tag], today: date, symfony: str | None, advised: Tag | None) -> Grid:
    """The advised release is always among the recent rows, and pre-releases take only one of them."""
    rows = [list(run) for _, run in groupby(_releases(tags), key=_likeness)]
    stable = [row for row in rows if _is_stable(row[0])]
    shown = [*rows[:1], *stable[:RECENT_ROWS]] if stable else rows[:RECENT_ROWS]
    recent = [row for row in rows if row in shown or advised in row]
    others = [row for row in rows if row not in recent]
    wanted = {*maintained(today), symfony}
    minors = [minor for minor in reversed(RELEASE_DATES) if minor in wanted]
    return Grid(minors, recent, others[:MOST_ROWS], sum(map(len, others[MOST_ROWS:])))


def _releases(tags: Sequence[Tag]) -> list[Tag]:
    """The stable releases, and the pre-releases that are newer than all of them."""
    found, overtaken = [], False
    for tag in tags:
        if tag.version and (_is_stable(tag) or not overtaken):
            found.append(tag)
            overtaken |= _is_stable(tag)
    return found


def _is_stable(tag: Tag) -> bool:
    return bool((version := parse_version(tag.name)) and version.stable)


def _likeness(tag: Tag) -> tuple[Any, ...]:
    return (tag.version or "").partition(".")[0], _is_stable(tag), tag.php, tag.symfony, tag.declared
