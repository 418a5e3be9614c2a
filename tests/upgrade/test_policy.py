"""With Composer 2.10 or later on the PATH, it is asked about each case too."""

import json
import shutil

import pytest

from bundlehub.settings import get_settings
from bundlehub.upgrade import plan_upgrade
from tests.plans.judge import Judge
from tests.support.composer import composer_version


@pytest.fixture
def is_refused(repository, locked, tmp_path):
    def ask(config, *also_required):
        require = dict.fromkeys(("a/b", "symfony/config", *also_required), "*")
        files = {"packages": locked}, {"require": require, "config": config}
        plan = plan_upgrade(*(json.dumps(each).encode() for each in files), "7.4", get_settings())
        refused = any(row.refused for row in plan.rows)
        assert plan.complete != refused and not plan.failures(["blocked", "unknown"])
        if shutil.which("composer") and composer_version() >= (2, 10):
            judge = Judge(tmp_path / "app", repository.url, ["symfony/config"], "7.4", plan.php)
            assert judge.accepts(json.loads(plan.composer_json)) != refused, judge.said
        return refused

    return ask


def test_an_advisory_fails_the_plan_unless_composer_json_ignores_it(repository, is_refused):
    sources = [{"name": "GitHub", "remoteId": "GHSA-1"}]
    repository.advise("a/b", "PKSA-1", "<3", cve="CVE-2026-1", sources=sources)
    refusing = [
        {},
        {"audit": {"ignore-severity": ["high"]}},
        {"audit": {"ignore": ["PKSA-2", "a/*"], "ignore-severity": ["low"]}},
        {"audit": {"ignore": {"PKSA-1": {"apply": "audit"}}}},
        {"audit": {"block-insecure": False}, "policy": {"advisories": True}},
        {"policy": {"advisories": {"ignore-id": {"PKSA-1": {"on-block": False}}}}},
    ]
    accepting = [
        *({"audit": {"ignore": [word]}} for word in ("PKSA-1", "CVE-2026-1", "GHSA-1", "a/b")),
        {"audit": {"ignore": {"PKSA-1": "We do not use that part."}}},
        {"audit": {"ignore": ["CVE-2026-2"], "ignore-severity": ["high"]}},
        {"audit": {"block-insecure": False}},
        {"policy": False},
        {"policy": {"advisories": False}},
        {"policy": {"advisories": {"block": False}}},
        {"policy": {"advisories": {"ignore-id": {"PKSA-1": {"on-audit": False}}}}},
        {"policy": {"advisories": {"ignore": {"a/b": [{"constraint": "^2.0"}]}}}},
    ]
    assert list(filter(is_refused, refusing + accepting)) == refusing


@pytest.mark.parametrize(
    ("affected", "refused"), [("<=3.20-test2", True), ("<1.5-test", False), ("?", False)]
)
def test_an_invalid_constraint_counts_by_its_first_bound(repository, is_refused, affected, refused):
    repository.advise("a/b", "PKSA-1", affected)
    assert is_refused({}) == refused


def test_a_refused_development_package_fails_a_plan_that_leaves_development_out(repository, locked):
    repository.advise("a/b", "PKSA-1", "<3")
    lock = {"packages": locked[1:], "packages-dev": locked[:1]}
    files = lock, {"require": {"symfony/config": "*"}, "require-dev": {"a/b": "*"}}
    plan = plan_upgrade(*(json.dumps(each).encode() for each in files), "7.4", get_settings(), dev=False)
    assert "a/b" in json.loads(plan.composer_json)["require-dev"]
    assert [row.package for row in plan.failures()] == ["a/b"]


def test_a_replaced_package_s_advisory_counts(repository, is_refused):
    repository.publish("a/b", "2.0.0", replace={"a/old": "self.version"})
    repository.publish("a/old", "2.0.0")
    repository.publish("a/user", "1.0.0", require={"a/old": "*"})
    assert not is_refused({}, "a/user")
    repository.advise("a/old", "PKSA-1", "<3")
    assert is_refused({}, "a/user")


def test_an_abandoned_package_is_refused_only_on_request(repository, is_refused):
    repository.publish("a/b", "2.0.0", abandoned=True)
    refusing = [{"audit": {"block-abandoned": True}}, {"policy": {"abandoned": {"block": True}}}]
    accepting = [
        {},
        {"audit": {"block-abandoned": True, "ignore-abandoned": ["a/*"]}},
        {"audit": {"block-abandoned": True, "block-insecure": False}},
    ]
    assert list(filter(is_refused, refusing + accepting)) == refusing


def test_malware_is_refused(repository, is_refused):
    repository.malware["a/b"] = "2.0.0"
    assert is_refused({"audit": {"block-insecure": False}})
    assert not is_refused({"policy": {"malware": {"ignore": ["a/*"]}}})
