"""A plan's edits to composer.json, and the commands that make them."""

import json
import shlex
from dataclasses import dataclass

from ...composer.application import SECTIONS, Application, caret
from ...composer.constraints import NOTHING, parse_constraint
from ...composer.editing import commented, edited
from ...composer.links import is_package_name
from .choice import Choice
from .php import PHP


@dataclass(frozen=True)
class Changes:
    constraints: dict[str, str]
    removed: list[str]
    flex: str | None  # The new `extra.symfony.require`.
    platform: str | None  # The new `config.platform.php`.

    @classmethod
    def of(cls, choice: Choice, removed: list[str]) -> "Changes":
        application, target = choice.formula.application, choice.formula.pool.goal.target
        flex = application.flex and not _means(application.flex, target) and _series(application.flex, target)
        repinned = application.platform.get(PHP) and choice.php is not choice.formula.php.current
        constraints = {name: _constraint(choice, name) for name in choice.changed}
        return cls(constraints, removed, flex or None, choice.php.version if repinned else None)

    def __len__(self) -> int:
        return len(self.constraints) + len(self.removed) + bool(self.flex) + bool(self.platform)

    def applied(self, composer_json: bytes, comment: str | None) -> bytes:
        encoding = json.detect_encoding(composer_json)
        text = composer_json.decode(encoding)
        for section in SECTIONS:
            text = edited(text, [section], self.constraints | dict.fromkeys(self.removed))
        if self.flex:
            text = edited(text, ["extra", "symfony"], {"require": self.flex})
        if self.platform:
            text = edited(text, ["config", "platform"], {PHP: self.platform})
        return (commented(text, comment) if comment else text).encode(encoding)

    def commands(self, choice: Choice) -> list[str]:
        """They are for a plan that removes nothing."""
        application = choice.formula.application
        lines = [["config", "extra.symfony.require", self.flex]] if self.flex else []
        lines += [["config", "platform.php", self.platform]] if self.platform else []
        for options in ([], ["--dev"]):
            changed = [
                f"{name}:{constraint}"
                for name, constraint in self.constraints.items()
                if _is_dev(application, name) == bool(options)
            ]
            lines += [["require", "--no-update", *options, *changed]] if changed else []

        if (updated := _updated(choice)) or lines:
            lines.append(["update", "--with-all-dependencies", *updated] if updated else ["update", "--lock"])
        return [shlex.join(["composer", *line]) for line in lines]


def _updated(choice: Choice) -> list[str]:
    """The arguments of `composer update`.

    Packages that will be removed are named too, since Composer obeys the requirements of every locked package
    that is not named.
    """
    application, held = choice.formula.application, choice.formula.pool.held
    arguments = []
    for name in filter(is_package_name, sorted({*application.locked, *application.requirements, *held})):
        # Flex pins the components, so one pattern covers them all.
        if name in held and application.is_held_by_flex:
            arguments += ["symfony/*"] if choice.moves(name) or _goes(choice, name) else []
        elif choice.moves(name):
            # Composer refuses a branch's name here if composer.json reaches the branch through its alias.
            release = choice.releases[name]
            arguments.append(name if release.is_branch else f"{name}:{release.version}")
        elif _goes(choice, name) or choice.is_amended(name):
            arguments.append(name)
    return list(dict.fromkeys(arguments))


def _goes(choice: Choice, name: str) -> bool:
    return name in choice.formula.application.locked and name not in choice.releases


def _is_dev(application: Application, name: str) -> bool:
    return (application.php.get(name) or application.requirements[name]).dev


def _constraint(choice: Choice, name: str) -> str:
    application, pool = choice.formula.application, choice.formula.pool
    if name in application.php:
        return caret(choice.php)
    release = choice.releases.get(name) or choice.stand_in(name)
    assert release  # Something meets every requirement that stays.
    if (
        release.name in pool.held
        and release.satisfies(pool.series)
        and not release.normalised.startswith("dev-")
    ):
        return _series(application.requirements[name].text, pool.goal.target)
    offered = release.links.replace.get(name) or release.links.provide.get(name)
    return offered if offered and offered != release.version else caret(release)


def _series(old: str, target: str) -> str:
    """The constraint for the target. A caret is kept only for x.4, where it admits no later minor."""
    return f"^{target}" if old.startswith("^") and target.endswith(".4") and target > "3" else f"{target}.*"


def _means(text: str, target: str) -> bool:
    """Whether it admits every release of the target and no other. No minor comes after an x.4."""
    admitted, series, major = (
        parse_constraint(each) or NOTHING for each in (text, f"{target}.*", f"^{target}")
    )
    harmless = major if target.endswith(".4") else series
    return not (series & ~admitted | admitted & ~harmless).stable_ranges()
