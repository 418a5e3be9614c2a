from datetime import UTC, datetime

import pytest

from bundlehub.composer.lock import Installed
from bundlehub.composer.symfony import Requirements
from bundlehub.composer.upgrade import Release, judge


def needs(constraint):
    return Requirements.from_links({"symfony/config": constraint} if constraint else {}, {})


def release(tag, year, constraint):
    return Release(tag, datetime(year, 3, 1, tzinfo=UTC), needs(constraint))


def installed(version, year, constraint):
    return Installed(
        "a/b", version, symfony=needs(constraint), time=year and datetime(year, 4, 1, tzinfo=UTC)
    )


RELEASES = [
    release("v2.10.0", 2025, "^7.0"),
    release("v1.0.0", 2013, ">=2.1"),
    release("v1.1.0", 2014, ">=2.3"),
    release("v1.2.0", 2025, "^6.4|^7.0"),
    release("v2.0.0", 2022, "^6.0"),
    release("v2.9.0-RC1", 2024, "^7.0"),
    release("v2.9.0", 2024, "^7.0"),
    release("v3.0.0-beta1", 2026, "^8.0"),
    release("legacy", 2026, "^9.0"),
    Release("v2.1.0", datetime(2023, 1, 1, tzinfo=UTC), None),
]


@pytest.mark.parametrize(
    ("package", "target", "verdict", "version", "reason"),
    [
        (installed("v2.9.0", 2024, "^7.0"), "7.4", "ready", None, "v2.9.0 allows"),
        (installed("2.9.0", None, None), "7.4", "ready", None, "2.9.0 allows"),
        (installed("v2.0.0", 2022, "^6.0"), "7.4", "upgrade", "v2.9.0", "first later release"),
        (installed("v0.9.0", 2012, "2.0.*"), "7.4", "upgrade", "v1.2.0", "first later release"),
        (installed("v2.0.0", 2022, "^6.0"), "8.1", "blocked", None, "pre-release v3.0.0-beta1 does"),
        (installed("v2.0.0", 2022, "^6.0"), "9.0", "blocked", None, "default branch does"),
        (installed("v2.0.0", 2022, "^6.0"), "5.4", "blocked", None, "no stable release"),
        (installed("v1.0.0", 2013, ">=2.1"), "8.1", "undeclared", None, "open-ended"),
        (installed("v1.0.0", 2013, ">=2.1"), "7.4", "undeclared", "v1.2.0", "v1.2.0 declares it"),
        (installed("v0.9.0", 2012, "2.0.*"), "8.1", "undeclared", "v1.0.0", "does not declare"),
        (installed("v4.0.0", 2026, None), "7.4", "undeclared", None, "no constraint"),
        (installed("v4.0.0", 2026, "seven"), "7.4", "undeclared", None, "cannot be read"),
        (installed("dev-main", 2026, "^8.0"), "8.1", "ready", None, "dev-main allows"),
        (installed("dev-main", 2022, "^6.0"), "7.4", "upgrade", "v2.9.0", "first later release"),
        (installed("dev-main", 2026, "^8.0"), "7.4", "blocked", None, "no stable release"),
        (installed("1.x-dev", 2023, "^6.0"), "7.4", "upgrade", "v1.2.0", "first later release"),
        (installed("2.0.x-dev", None, "^6.0"), "7.4", "upgrade", "v2.9.0", "first later release"),
    ],
)
def test_verdicts(package, target, verdict, version, reason):
    found = judge(package, target, RELEASES, needs("^9.0"))
    assert (found.verdict, found.version) == (verdict, version)
    assert reason in found.reason


def test_a_package_outside_the_index_is_unknown():
    assert judge(installed("v1.0.0", 2022, "^6.0"), "7.4", None, None).verdict == "unknown"
    assert judge(installed("v1.0.0", 2022, "^6.0"), "7.4", [], None).verdict == "blocked"
