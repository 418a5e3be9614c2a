"""`@rule`, and the rules that this process knows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ..errors import SettingsError
from .facts import Facts

Mark = tuple[float, str]  # The share of a rule's weight that is earned, and why.
Judge = TypeVar("Judge", bound=Callable[[Facts], Mark])


@dataclass(frozen=True)
class Rule:
    name: str
    weight: float
    judge: Callable[[Facts], Mark]
    upkeep: bool = False

    @property
    def module(self) -> str:
        return self.judge.__module__

    @property
    def built_in(self) -> bool:
        return self.module.startswith(f"{__package__}.")


RULES: dict[str, Rule] = {}


def rule(*, weight: float, upkeep: bool = False) -> Callable[[Judge], Judge]:
    """Make a function of a bundle's `Facts` into a rule of the score, under the function's name.

    It returns the share of the weight that the bundle earns, from 0 to 1, and the reason. `weights` in the
    settings can change the weight. A rule that measures `upkeep` gives an abandoned bundle nothing.
    """

    def register(judge: Judge) -> Judge:
        name = judge.__name__
        check_weight(f"rule {name}", weight)
        # A module that is loaded again, as a development server does, replaces its own rules.
        if name in RULES and RULES[name].module != judge.__module__:
            raise SettingsError(f"rule {name}: {RULES[name].module} has that name; rename the function")
        RULES[name] = Rule(name, weight, judge, upkeep)
        return judge

    return register


def check_weight(place: str, weight: object) -> None:
    if not isinstance(weight, int | float) or (weight and not 1e-9 <= weight <= 1e9):
        raise SettingsError(f"{place}: the weight must be 0 or a positive number such as 10, not {weight!r}")
