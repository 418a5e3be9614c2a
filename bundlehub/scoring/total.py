"""A bundle's score from 0 to 100: every rule's share, weighed and rounded."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

from ..errors import BadInput, DatabaseUnavailable, SettingsError
from .facts import Facts
from .registry import RULES, Mark, Rule, check_weight
from .standing import standing

FAILED = "the rule failed, so it gives nothing"  # Visitors read this, so the error itself stays out of it.
LONGEST_REASON = 500


@dataclass(frozen=True, slots=True)
class Score:
    total: int
    details: list[dict[str, Any]]  # {"rule", "points", "reason", "most"}; the points add up to the total.
    errors: Mapping[str, BaseException]  # What each rule that failed has raised.


class Scorer:
    """This process's rules under the `weights` of the settings. Wrong weights raise SettingsError."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        for name, weight in weights.items():
            if name not in RULES:
                raise SettingsError(
                    f"weights: unknown rule {name!r}; the rules are {', '.join(RULES)}."
                    " If it is your own, name its module under `modules`"
                )
            check_weight(f"weights.{name}", weight)
        self.weights = {name: weights.get(name, each.weight) for name, each in RULES.items()}
        if not (whole := sum(self.weights.values())):
            raise SettingsError("weights: every rule has the weight 0; give at least one of them more")
        self._worth = {name: weight * 100 / whole for name, weight in self.weights.items() if weight}
        self.most = _rounded(self._worth)

    def score(self, bundle: Facts) -> Score:
        kept, why = standing(bundle)
        exact, reasons, errors = {}, {}, {}
        for name, worth in self._worth.items():
            try:
                share, reason = _mark(RULES[name], bundle)
            except DatabaseUnavailable:
                raise  # That is no fault of the rule, and the bundle is scored later.
            except (Exception, SystemExit) as error:
                share, reason, errors[name] = 0, FAILED, error
            factor = 0 if bundle.abandoned and RULES[name].upkeep else kept
            exact[name] = worth * share * factor
            cut = "reduced" if factor else "no points"
            reasons[name] = f"{reason} ({cut}: {why})" if share and why else reason
        points = _rounded(exact)
        details = [
            # Rounding can hand a rule a point that it would not get beside full marks for all the others.
            {"rule": name, "points": given, "reason": reasons[name], "most": max(self.most[name], given)}
            for name, given in points.items()
        ]
        return Score(sum(points.values()), details, errors)


def _mark(rule: Rule, bundle: Facts) -> Mark:
    mark: object = rule.judge(bundle)
    match mark:
        case (float() | int() | Real() | Decimal() as share, str(reason)) if (
            reason and 0 <= float(share) <= 1
        ):
            return float(share), reason[:LONGEST_REASON]
    raise BadInput(
        f'it must return a share from 0 to 1 and a reason, such as (0.5, "why"), not {mark!r:.200}'
    )


def _rounded(exact: dict[str, float]) -> dict[str, int]:
    """Whole points that add up to the rounded total: the largest remainders round up."""
    points = {name: int(value) for name, value in exact.items()}
    spare = round(sum(exact.values())) - sum(points.values())
    for name in sorted(exact, key=lambda name: points[name] - exact[name])[:spare]:
        points[name] += 1
    return points
