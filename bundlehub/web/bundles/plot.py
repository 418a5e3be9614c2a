"""Lays out the plot of a bundle's score over time."""

from dataclasses import dataclass
from datetime import date

DAYS = 365
LEFT, RIGHT, TOP, BOTTOM = 28, 292, 8, 98  # Within the template's view box.


@dataclass(frozen=True)
class Plot:
    history: list[tuple[date, int]]
    points: list[tuple[float, float]]
    ticks: list[tuple[int, float]]  # A score and its height.


def plot(history: list[tuple[date, int]]) -> Plot | None:
    """Lay out the plot. Its axis spans at least 20 points, so that a change of one does not look large."""
    if not history:
        return None
    scores = [score for _, score in history]
    high = max(20, min(100, (max(scores) // 10 + 1) * 10))
    low = min(high - 20, min(scores) // 10 * 10)
    last = history[-1][0]
    days = max(1, (last - history[0][0]).days)

    def height(score: int) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (score - low) / (high - low), 1)

    points = [
        (round(RIGHT - (RIGHT - LEFT) * (last - day).days / days, 1), height(score)) for day, score in history
    ]
    return Plot(history, points, [(score, height(score)) for score in (low, (low + high) // 2, high)])
