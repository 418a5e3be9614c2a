"""From each application's own plan and needs to one plan for all."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ...composer.application import Application
from ..plan.choice import choose
from ..plan.goal import Goal
from ..plan.package_rows import Row
from ..plan.planning import plan_of
from ..plan.pool import Pool
from ..plan.report import Plan
from ..repositories.origins import Origins
from .needs import Needs, needs_of
from .report import Blocker, JointPlan, OwnRelease, PlannedApplication
from .waves import fewest_releases, in_waves, nearest


@dataclass(frozen=True)
class Outcome:
    """All that is kept of one application, so that memory hardly grows with their number."""

    name: str
    plan: Plan | None = None
    needs: Needs = field(default_factory=Needs)
    error: str | None = None
    is_inferred: bool = False  # It has no composer.json.


def outcome_of(name: str, application: Application, goal: Goal, origins: Origins) -> Outcome:
    choice = choose(Pool(application, goal, origins.lookup))
    plan = plan_of(choice, None, origins)
    needs = needs_of(choice, plan, origins.why_ours)
    # Looking behind the blockers may have met an outage that the plan itself did not.
    listed = {row.package for row in needs.others}
    late = [row for row in origins.obstacles(needs_details=False) if row.package not in listed]
    return Outcome(
        name, plan, replace(needs, others=[*needs.others, *late]), is_inferred=application.inferred
    )


def join(
    target: str, outcomes: Sequence[Outcome], alternatives: Callable[[str], list[str]], notes: list[str]
) -> JointPlan:
    released = fewest_releases([each.needs.options for each in outcomes])
    requires: dict[str, set[str]] = defaultdict(set)
    for outcome in outcomes:
        for name, required in outcome.needs.requires.items():
            requires[name].update(required)
    after = {name: nearest(name, released, requires) for name in released}
    waves = list(enumerate(in_waves(after), 1))
    wave_of = {name: number for number, groups in waves for group in groups for name in group}
    applications = [_application(each, wave_of) for each in outcomes]
    blockers = _blockers(outcomes, alternatives)
    others = {each.package for each in blockers}

    def release(name: str, group: tuple[str, ...]) -> OwnRelease:
        users = [each for each, app in zip(outcomes, applications, strict=True) if name in app.releases]
        rows = (row for each in users if each.plan for row in each.plan.failures() if row.package == name)
        theirs = {row.package for each in users for row in each.needs.others}
        return OwnRelease(
            package=name,
            wave=wave_of[name],
            after=sorted(after[name].difference(group)),
            needed_by=[each.name for each in users],
            circle=list(group) if group[1:] else [],
            blockers=sorted(nearest(name, others | released, requires) & theirs),
            reason=next((row.reason for row in rows), "its constraints rule out what another package needs"),
            why_ours=users[0].needs.ours[name],
        )

    releases = [release(name, group) for _, groups in waves for group in groups for name in group]
    if guessed := [each.name for each in outcomes if each.is_inferred]:
        notes = [
            f"There is no composer.json in {', '.join(guessed)}, so the lock file stood in for it.",
            *notes,
        ]
    return JointPlan(target, applications, releases, blockers, notes)


def _application(outcome: Outcome, wave_of: dict[str, int]) -> PlannedApplication:
    def last_wave(option: frozenset[str]) -> int:
        return max(map(wave_of.__getitem__, option), default=0)

    plan, needs = outcome.plan, outcome.needs
    options = [option for option in needs.options if option <= wave_of.keys()]
    soonest = min(options, key=lambda option: (last_wave(option), len(option), sorted(option)))
    failures = plan.failures() if plan else []
    return PlannedApplication(
        name=outcome.name,
        complete=bool(plan and plan.complete),
        blocked_by=[row.package for row in failures if row.direct or row.verdict != "blocked"],
        wave=last_wave(soonest) if soonest and not needs.others else None,
        releases=sorted(soonest, key=lambda name: (wave_of[name], name)),
        blockers=[row.package for row in needs.others],
        error=outcome.error,
        plan=plan,
    )


def _blockers(outcomes: Sequence[Outcome], alternatives: Callable[[str], list[str]]) -> list[Blocker]:
    found: dict[tuple[str, str], list[tuple[str, Row]]] = defaultdict(list)
    for outcome in outcomes:
        for row in outcome.needs.others:
            found[row.package, "unknown" if row.verdict == "unknown" else "blocked"].append(
                (outcome.name, row)
            )
    blockers = [
        Blocker(
            package=package,
            verdict=verdict,
            holds_up=[name for name, _ in held],
            reason=held[0][1].reason,
            abandoned=any(row.abandoned for _, row in held),
            replacement=next((row.replacement for _, row in held if row.replacement), None),
            alternatives=alternatives(package) if verdict == "blocked" else [],
        )
        for (package, verdict), held in found.items()
    ]
    return sorted(blockers, key=lambda each: (each.verdict, -len(each.holds_up), each.package))
