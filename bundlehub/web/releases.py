"""The grid of releases against Symfony versions."""

from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any

from ..composer.symfony import maintained, released
from ..composer.versions import parse_version

RECENT_ROWS, MOST_ROWS = 5, 200

Tag = dict[str, Any]


@dataclass(frozen=True)
class Grid:
    rows: list[list[Tag]]  # Each is a run of releases that ask for the same, highest first.
    minors: list[str]  # Newest first.
    maintained: list[str]
    left_out: int  # Releases below the last row.


def grids(tags: list[Tag], today: date) -> list[Grid]:
    """The recent releases, and then the older ones if there are any."""
    rows = [list(run) for _, run in groupby(_releases(tags), key=_likeness)]
    parts = ((rows[:RECENT_ROWS], 0), (rows[RECENT_ROWS:MOST_ROWS], sum(map(len, rows[MOST_ROWS:]))))
    return [_grid(shown, left_out, today) for shown, left_out in parts if shown]


def _releases(tags: list[Tag]) -> list[Tag]:
    """Stable ones, and the pre-releases that none of those has overtaken."""
    found, overtaken = [], False
    for tag in tags:
        if (version := parse_version(tag["name"])) and (version.stable or not overtaken):
            found.append({**tag, "stable": version.stable})
            overtaken |= version.stable
    return found


def _likeness(tag: Tag) -> tuple[Any, ...]:
    return tag["version"].partition(".")[0], tag["stable"], tag["php"], tag["symfony"], tag["declared"]


def _grid(rows: list[list[Tag]], left_out: int, today: date) -> Grid:
    current = maintained(today)
    wanted = {*current, *(minor for row in rows for minor in row[0]["declared"])}
    return Grid(rows, [minor for minor in reversed(released(today)) if minor in wanted], current, left_out)
