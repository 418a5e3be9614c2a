"""Lays out the picture of the waves. It runs downwards, so that any number of packages fit a phone."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...upgrade import JointPlan

WIDTH = 330
LEFT = 52  # The boxes start here, and the arrows run in the margin before them.
BOX, GAP, LINE = 26, 6, 24  # The heights of a package's box, of the space after it, and of a line of text.


@dataclass(frozen=True)
class Band:
    number: int
    top: int
    bottom: int
    frees: int


@dataclass
class Picture:
    height: int = 0
    bands: list[Band] = field(default_factory=list)
    boxes: dict[str, int] = field(default_factory=dict)  # The top of each package's box.
    circles: list[tuple[int, int]] = field(default_factory=list)  # The top and bottom of each one's frame.
    arrows: list[str] = field(default_factory=list)  # SVG paths, from a release to one that comes after it.


def draw(plan: "JointPlan") -> Picture:
    picture, y = Picture(), 0
    for wave in plan.waves:
        top, y = y, y + LINE + GAP
        for circle, releases in groupby(wave.releases, key=lambda each: each.circle):
            start, y = y, y + (LINE if circle else 0)
            for release in releases:
                picture.boxes[release.package], y = y, y + BOX + GAP
            if circle:
                picture.circles.append((start, y))
                y += GAP
        picture.bands.append(Band(wave.number, top, y + LINE, len(wave.frees)))
        picture.height = y + LINE
        y = picture.height + 2 * GAP
    for release in plan.releases:
        for earlier in release.after:
            # Arrows leave below a box's middle and arrive above it. A longer one swings further out.
            start, end = picture.boxes[earlier] + BOX - 7, picture.boxes[release.package] + 9
            bend = round(LEFT - 20 - 42 * (end - start) / picture.height)
            picture.arrows.append(f"M{LEFT} {start}C{bend} {start} {bend} {end} {LEFT - 7} {end}")
    return picture
