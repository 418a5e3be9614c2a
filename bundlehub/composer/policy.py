"""The releases that Composer refuses from 2.9 on, by `config.policy` or the older `config.audit`."""

from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from .advisories import PublishedAdvisory
from .constraints import NOTHING, Constraint, parse_constraint
from .manifest import dig, one_line
from .releases import Release


@dataclass(frozen=True)
class Ban:
    """One kind of release that Composer may be told to refuse."""

    active: bool
    ignored: dict[str, Constraint]  # The versions that are exempt, by package, advisory or severity.

    def covers(self, release: Release) -> bool:
        return self.active and not any(
            fnmatchcase(release.name, pattern.lower()) and release.satisfies(versions)
            for pattern, versions in self.ignored.items()
        )

    def covers_advisory(self, release: Release, package: str, advisory: PublishedAdvisory) -> bool:
        """Whether an advisory blocks the release.

        Composer never blocks a branch for one, and matches ignored package names exactly here, not as
        patterns.
        """
        if not self.active or release.is_branch or not advisory.affects(release.normalised):
            return False
        words = (package, advisory.id, advisory.cve, advisory.severity, *advisory.other_ids)
        return not any(release.satisfies(self.ignored.get(word, NOTHING)) for word in words if word)


@dataclass(frozen=True)
class BlockingPolicy:
    advisories: Ban
    abandoned: Ban
    malware: Ban


def read_policy(config: Any) -> BlockingPolicy:
    policy, audit = dig(config, "policy"), dig(config, "audit")

    def ban(kind: str, by_default: bool, older: dict[str, Any]) -> Ban:
        """A section of `policy` takes the place of all that `audit` says on its subject."""
        section = dig(policy, kind)
        section = older if section is None else section
        block = False if policy is False or section is False else dig(section, "block")
        ignored = _ignored(dig(section, "ignore")) | _ignored(dig(section, "ignore-id"))
        # Composer learns an advisory's severity only if it has to look up more than Packagist's own id.
        if not all(word.startswith("PKSA-") for word in ignored):
            ignored |= _ignored(dig(section, "ignore-severity"))
        return Ban(by_default if block is None else bool(block), ignored)

    def in_audit(block: str, ignore: str) -> dict[str, Any]:
        keys = {"block": block, "ignore": ignore, "ignore-severity": "ignore-severity"}
        return {new: dig(audit, old) for new, old in keys.items()}

    advisories = ban("advisories", True, in_audit("block-insecure", "ignore"))
    abandoned = ban("abandoned", False, in_audit("block-abandoned", "ignore-abandoned"))
    malware = ban("malware", True, {})
    return BlockingPolicy(
        advisories,
        Ban(abandoned.active and advisories.active, abandoned.ignored),
        Ban(malware.active and dig(policy, "malware", "block-scope") != "install", malware.ignored),
    )


def _ignored(listed: Any) -> dict[str, Constraint]:
    """Read an ignore setting: a list of names, or an object that gives each a reason or rules."""
    if isinstance(listed, list):
        listed = dict.fromkeys(filter(None, map(one_line, listed)))
    ignored: dict[str, Constraint] = defaultdict(Constraint)
    for word, rules in listed.items() if isinstance(listed, dict) else ():
        for rule in rules if isinstance(rules, list) and rules else [rules]:
            if dig(rule, "on-block") is not False and dig(rule, "apply") != "audit":
                ignored[word] |= parse_constraint(one_line(dig(rule, "constraint")) or "*") or NOTHING
    return ignored
