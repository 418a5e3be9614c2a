"""Which of our own packages to release for all applications, and in which order. These rules are pure."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from graphlib import TopologicalSorter

Options = Sequence[frozenset[str]]  # An application can move once all the packages of any one are released.
Group = tuple[str, ...]  # One package, or a circle of packages that need each other.


def fewest_releases(applications: Sequence[Options]) -> set[str]:
    """Packages that hold an option of every application, and none of which could be left out."""
    demand = Counter(name for options in applications for name in frozenset[str]().union(*options))
    chosen = set(demand)
    for name in sorted(demand, key=lambda name: (demand[name], name)):
        rest = chosen - {name}
        if all(any(option <= rest for option in options) for options in applications):
            chosen = rest
    return chosen


def nearest(name: str, among: Collection[str], requires: Mapping[str, Collection[str]]) -> set[str]:
    """Those that this package requires, directly or through packages that are not among them."""
    seen, waiting = {name}, [name]
    while waiting:
        new = set(requires.get(waiting.pop(), ())) - seen
        seen |= new
        waiting += [other for other in new if other not in among]
    return {other for other in seen if other in among and other != name}


def in_waves(after: Mapping[str, Collection[str]]) -> list[list[Group]]:
    """Put each package in the first wave that follows all that it comes `after`."""
    beneath = {name: {name} for name in after}
    for name, found in beneath.items():
        waiting = [name]
        while waiting:
            new = set(after[waiting.pop()]) - found
            found |= new
            waiting += new
    groups = {
        name: tuple(sorted(other for other in beneath[name] if name in beneath[other])) for name in after
    }
    order = TopologicalSorter(
        {
            group: {groups[other] for name in group for other in after[name]} - {group}
            for group in groups.values()
        }
    )
    order.prepare()
    waves = []
    while ready := order.get_ready():
        waves.append(sorted(ready))
        order.done(*ready)
    return waves
