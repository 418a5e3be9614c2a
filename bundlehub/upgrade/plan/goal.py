"""What a plan is asked for, and what it is told of each package."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from ...composer.advisories import PublishedAdvisory
from ...composer.constraints import Constraint
from ...composer.releases import Release
from ...errors import BadInput, LimitExceeded

_PHP = re.compile(r"(?:php ?|v)?(\d{1,2})\.(\d{1,2})(?:\.(?:(\d{1,3})|[x*]))?", re.ASCII | re.IGNORECASE)


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.restart()

    def restart(self) -> None:
        self._end = time.monotonic() + self.seconds

    @property
    def left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock during work that has time limits of its own."""
        left = self.left
        yield
        self._end = time.monotonic() + left

    def check(self) -> None:
        if not self.left:
            raise self.error()

    def error(self) -> LimitExceeded:
        return LimitExceeded(
            f"no plan was found within the time limit of {self.seconds:g} seconds (limits.plan_seconds)"
        )


@dataclass(frozen=True)
class Goal:
    target: str  # A minor of Symfony.
    today: date
    deadline: Deadline
    php: tuple[int, ...] | None = None  # A minor or a patch, where PHP is fixed.
    dev: bool = True  # Whether packages for development count as much as the others.
    suggestions: bool = True  # Whether rows get their `newest` and `alternatives`.


@dataclass(frozen=True)
class PackageInfo:
    """Everything that the planner knows about one package."""

    releases: Sequence[Release] = ()
    advisories: Sequence[PublishedAdvisory] = ()
    malware: Sequence[Constraint] = ()  # The versions that the repository flags.
    doubt: str | None = None  # Why there may be releases that we do not know.
    unavailable: bool = False  # Composer may not find even the locked release.
    source: str | None = None  # The name of the repository that should agree with the lock file about it.
    note: str | None = None  # What a reader should know of where the releases come from.
    bundle: str | None = None  # Its name in the index.
    abandoned: bool = False
    replacement: str | None = None


# A lookup takes package names, each with whether its branches are wanted, and answers for all of them.
Lookup = Callable[[Mapping[str, bool]], Mapping[str, PackageInfo]]


def parse_php(text: str) -> tuple[int, ...]:
    if not (match := _PHP.fullmatch(text.strip())):
        raise BadInput(f"{text[:40]!r} is no PHP version; write one such as 8.3 or 8.3.12")
    return tuple(int(number) for number in match.groups() if number is not None)
