"""Run `pytest` in this folder. It needs no network."""

import policy

import bundlehub


def test_a_security_policy_raises_the_score(bundlehub_sandbox):
    hub = bundlehub_sandbox
    repository = hub.repository("acme/FooBundle")
    before = hub.index("acme/FooBundle")

    repository.commit({".github/SECURITY.md": "Write to security@example.org."})
    after = hub.index("acme/FooBundle")

    assert after.score > before.score + 10
    assert after.score_details[-1].reason == ".github/SECURITY.md says how to report a vulnerability"


def test_a_bundle_is_reported_once_when_it_turns_poor(bundlehub_sandbox, capsys):
    hub = bundlehub_sandbox
    hub.repository("acme/FooBundle", {"SECURITY.md": "Write to us."}, stars=900).tag("v1.0.0")
    assert hub.index("acme/FooBundle").score >= policy.LOWEST_SCORE

    hub.repository("acme/FooBundle", archived=True)
    score = hub.index("acme/FooBundle").score
    hub.index("acme/FooBundle")

    assert capsys.readouterr().out == f"review acme/FooBundle: its score is {score}\n"


def test_a_new_release_is_searched_for_keys_and_the_earlier_result_stays(bundlehub_sandbox):
    hub = bundlehub_sandbox
    repository = hub.repository("acme/FooBundle", {"ca.pem": "-----BEGIN CERTIFICATE-----"})
    repository.tag("v1.0.0")
    hub.index("acme/FooBundle")

    repository.commit({"config/jwt.pem": "-----BEGIN PRIVATE KEY-----"})
    repository.tag("v1.1.0")

    assert hub.index("acme/FooBundle").extras["private_keys"] == {"v1.0.0": [], "v1.1.0": ["config/jwt.pem"]}


def test_the_rule_alone():
    assert policy.takes_reports(bundlehub.Facts())[0] == 0
