"""What a plan says of each package."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from ...composer.application import reachable
from ...composer.constraints import NOTHING, parse_constraint
from ...composer.releases import Release
from ...composer.symfony import major_of
from .blockers import Blocker, blockers, fitting_releases
from .choice import Choice, is_locked, newest
from .goal import PackageInfo
from .php import PHP
from .pool import Pool
from .solver import solving

VERDICTS = ("blocked", "unknown", "upgrade", "undeclared", "ready")  # Worst first.


@dataclass(frozen=True)
class Row:
    """What a plan says of one package.

    `version` is the release to move to, and `constraint` the new constraint for composer.json. `newest` is
    the highest stable release that would fit. `direct` and `dev` say how composer.json requires the package,
    and `bundle` is its name in the index. `advisories` are those against the installed or the planned
    release, and `refused` means that Composer's policy blocks the planned one. `blocked_by` names the
    blockers that a blocked package requires, and `needs_release` means that it would be blocked without them.
    `alternatives` are suggestions for a blocked package: bundles of the index that seem to do its job.
    """

    package: str
    installed: str | None
    verdict: str
    version: str | None
    reason: str
    abandoned: bool = False
    replacement: str | None = None
    dev: bool = False
    bundle: str | None = None
    direct: bool = False
    constraint: str | None = None
    newest: str | None = None
    advisories: list[dict[str, Any]] = field(default_factory=list)
    refused: bool = False
    blocked_by: list[str] = field(default_factory=list)
    needs_release: bool = False
    alternatives: list[str] = field(default_factory=list)

    @property
    def has_warning(self) -> bool:
        return bool(self.advisories or self.abandoned or self.refused)


def obstacle(name: str, reason: str) -> Row:
    """The row of a repository or a file that keeps the plan from being sure."""
    return Row(name, None, "unknown", None, reason, direct=True)


def rows_of(choice: Choice, doubts: dict[str, str]) -> list[Row]:
    """Build a row for every bundle, and for any other package that moves, blocks or has a warning.

    `doubts` says of some packages why their place in the lock file is not explained.
    """
    pool, application = choice.formula.pool, choice.formula.application
    blocked: dict[str, Blocker] = {}
    waiting: dict[str, Release] = {}
    with ExitStack() as stack:
        # Loading a solver takes a fifth of a plan's time, and some plans have no question for it.
        solver = cache(lambda: stack.enter_context(solving(choice.formula)))
        if len(choice.present) < len(application.requirements):
            blocked = blockers(choice, solver())  # This goes first, since `newest` narrows the solver.
            beneath = reachable(list(blocked), application.locked) - choice.releases.keys() - blocked.keys()
            bundles = (name for name in sorted(beneath) if _is_bundle(pool, application.locked[name]))
            waiting = fitting_releases(choice, solver(), bundles)
        names = dict.fromkeys((*application.locked, *application.requirements, *choice.releases, *blocked))
        found = (_row(choice, name, blocked.get(name), waiting.get(name), doubts.get(name)) for name in names)
        rows = list(filter(None, found))
        highest = newest(choice, solver(), [row.package for row in rows]) if pool.goal.suggestions else {}
    rows = [
        replace(row, newest=highest[row.package].version) if row.package in highest else row for row in rows
    ]
    return [*filter(None, [_php_row(choice, blocked)]), *rows]


def _row(
    choice: Choice, name: str, blocker: Blocker | None, waiting: Release | None, doubt: str | None
) -> Row | None:
    """`waiting` is a release that would fit, of a package that only blocked ones need."""
    pool, application = choice.formula.pool, choice.formula.application
    package = pool.packages.get(name, PackageInfo())
    locked, chosen = application.locked.get(name), choice.releases.get(name)
    requirement = application.requirements.get(name)
    is_bundle = _is_bundle(pool, locked or chosen)
    abandoned, replacement = locked.abandonment if locked else (False, None)
    abandoned, replacement = abandoned or package.abandoned, package.replacement or replacement
    advisories = _advisories(package, locked, chosen or waiting, bool(blocker or doubt))

    refusals = ", ".join(pool.refusals(chosen)) if chosen else ""
    refusal = refusals and f"Composer refuses it for {refusals}"
    version = chosen.version if chosen and choice.moves(name) else None

    if blocker:
        verdict, reason = _stuck(choice, name, blocker)
    elif doubt:
        verdict, reason = "unknown", doubt
    elif waiting:
        version = None if is_locked(pool, waiting) else waiting.version
        verdict = "upgrade" if version else "ready"
        reason = f"{waiting.version} fits Symfony {pool.goal.target}; only what is blocked needs it"
    elif chosen is None:
        cause = (
            f"{other} stands in for it"
            if (other := choice.stand_in(name))
            else "nothing in the plan needs it"
        )
        verdict, reason = "upgrade", f"{cause}, so Composer removes it"
    elif package.unavailable:
        verdict, reason = "unknown", f"{package.doubt}; by what is known, {chosen.version} would do"
    else:
        verdict, reason = _fitting(choice, locked, chosen, is_bundle)
    has_news = blocker or doubt or (chosen and package.unavailable) or name in choice.changed
    moves = choice.moves(name) and (locked or requirement)
    warns = chosen and (advisories or refusal or (abandoned and requirement))
    if not (has_news or moves or warns or (is_bundle and locked)):
        return None
    return Row(
        package=name,
        installed=locked.version if locked else None,
        verdict=verdict,
        version=version,
        reason="; ".join(filter(None, (reason, refusal, package.note))),
        abandoned=abandoned,
        replacement=replacement,
        dev=application.is_for_development(name),
        bundle=package.bundle,
        direct=requirement is not None,
        advisories=advisories,
        refused=bool(refusal),
        blocked_by=list(blocker.blocked_by) if blocker else [],
        needs_release=bool(blocker and blocker.needs_release),
    )


def _is_bundle(pool: Pool, release: Release | None) -> bool:
    """Whether its type or the index says that it is a bundle, or else its name and Symfony requirements."""
    if release is None or release.name in pool.held:
        return False
    if pool.packages.get(release.name, PackageInfo()).bundle:
        return True
    return release.has_bundle_type or bool(release.has_bundle_name and release.symfony.require)


def _stuck(choice: Choice, name: str, blocker: Blocker) -> tuple[str, str]:
    """The verdict and reason for a blocker. It is `unknown` if we may lack releases that could help."""
    packages = choice.formula.pool.packages
    for other in sorted(blocker.names, key=lambda other: (other != name, other)):
        if other in packages and (doubt := packages[other].doubt):
            return "unknown", f"{doubt if other == name else f'{other}: {doubt}'}; {blocker.reason}"
    return "blocked", blocker.reason


def _fitting(choice: Choice, locked: Release | None, chosen: Release, is_bundle: bool) -> tuple[str, str]:
    pool = choice.formula.pool
    target, moves = pool.goal.target, choice.moves(chosen.name)
    if not moves:
        remarks = [f"{chosen.version} allows Symfony {target}"]
    elif locked is None:
        remarks = [f"the plan adds {chosen.version}"]
    elif locked.normalised == chosen.normalised:
        remarks = [f"the head of {chosen.version} fits Symfony {target}"]
    elif chosen.name in pool.held:
        remarks = [f"it is a part of Symfony {target}"]
    elif pool.is_step_back(chosen):
        remarks = [f"{chosen.version} fits Symfony {target}", "it is older than the installed version"]
    else:
        remarks = [f"{chosen.version} is the smallest step that fits the plan"]
    if moves and not (chosen.is_stable or chosen.is_branch):
        remarks.append("it is a pre-release")

    # The lock file has the date of a release where a repository gives none.
    judged = locked if locked and not moves and not chosen.time else chosen
    if is_bundle and judged.symfony.allows(target) and not judged.declares(target, pool.goal.today):
        later = (each for each in pool.releases[chosen.name] if each.is_stable and each.key > chosen.key)
        declaring = next((each for each in later if each.declares(target, pool.goal.today)), None)
        remarks = [
            _silence(judged, target),
            *remarks[1:],
            *([f"{declaring.version} declares it"] if declaring else []),
        ]
        return "undeclared", "; ".join(remarks)
    return "upgrade" if moves or chosen.name in choice.changed else "ready", "; ".join(remarks)


def _silence(release: Release, target: str) -> str:
    if all(text.strip() == "*" for _, text in release.symfony.require):
        return f"{release.version} puts no constraint on Symfony"
    return (
        f"{release.version} allows Symfony {target} only through an open-ended constraint"
        f" older than {major_of(target)}.0, or a discontinued component"
    )


def _advisories(
    package: PackageInfo, locked: Release | None, chosen: Release | None, stays: bool
) -> list[dict[str, Any]]:
    """The advisories against the installed or the planned release. `fixed` means that the plan avoids one."""
    after = chosen or (locked if stays else None)
    return [
        {**advisory.to_json(), "fixed": not (after and advisory.affects(after.normalised))}
        for advisory in package.advisories
        if any(release and advisory.affects(release.normalised) for release in (locked, chosen))
    ]


def _php_row(choice: Choice, blocked: dict[str, Blocker]) -> Row | None:
    formula, chosen = choice.formula, choice.php
    pool, current = formula.pool, formula.php.current
    row = Row(PHP, current.version, "upgrade", chosen.version, "", direct=bool(formula.application.php))
    for name, blocker in blocked.items():
        if name in pool.held and PHP in blocker.names:
            return replace(row, verdict="blocked", version=None, reason=blocker.reason)
    is_changed = any(name in choice.changed for name in formula.application.php)
    if chosen is current and not is_changed:
        return None
    # Name a release that needs the newer PHP, preferring one of Symfony's own.
    for release in sorted(choice.releases.values(), key=lambda each: each.name not in pool.held):
        text = dict(formula.requirements_of(release)).get(PHP)
        if text and not current.satisfies(parse_constraint(text) or NOTHING):
            return replace(row, reason=f"{release} needs php {text}")
    is_written = is_changed or formula.application.platform.get(PHP)
    return replace(row, reason=f"the plan is for PHP {chosen.version}") if is_written else None
