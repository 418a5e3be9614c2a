from datetime import UTC, datetime

import pytest

from bundlehub.errors import QuotaSpent, Throttled
from tests.support.http import json_response

CALLS = {
    "core": lambda github: github.repository("acme/a"),
    "graphql": lambda github: list(github.repositories([("acme/a", None)])),
    "search": lambda github: list(github.search("a fork:true", {})),
}


@pytest.mark.parametrize("resource", CALLS)
def test_the_last_request_of_a_quota_works_and_then_only_that_quota_is_blocked(
    github, fake, ledger, resource
):
    fake.add("acme/a")
    fake.set_quota(resource, 1, reset_in=900, limit=77)
    reset = datetime.fromtimestamp(fake.quotas[resource].reset, UTC)
    assert CALLS[resource](github)
    for _ in range(2):
        with pytest.raises(QuotaSpent) as caught:
            CALLS[resource](github)
        assert caught.value.until == reset
    assert ledger.recorded == [(resource, 77, 0, reset)] * 2
    assert ledger.blocked == {resource: reset}
    assert len(fake.requests) == 2


@pytest.mark.parametrize("resource", CALLS)
@pytest.mark.parametrize(
    ("status", "retry_after", "wait"), [(403, True, 300), (429, False, 60), (403, False, 60)]
)
def test_a_secondary_limit_asks_for_a_pause(github, fake, ledger, resource, status, retry_after, wait):
    fake.secondary_limit(300, status, retry_after)
    with pytest.raises(Throttled, match="secondary") as caught:
        CALLS[resource](github)
    assert caught.value.stated == retry_after
    assert (caught.value.until - datetime.now(UTC)).total_seconds() == pytest.approx(wait, abs=20)


def test_a_reset_that_our_clock_has_passed_still_puts_the_work_off(github, fake):
    headers = {"X-RateLimit-Limit": "60", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1000"}
    fake.script(json_response({"message": "API rate limit exceeded"}, 403, headers))
    before = datetime.now(UTC)
    with pytest.raises(QuotaSpent) as caught:
        github.repository("acme/a")
    assert caught.value.until > before


def test_graphql_may_call_it_rate_limit(github, fake):
    fake.script(json_response({"errors": [{"type": "RATE_LIMIT", "message": "Already exceeded"}]}))
    with pytest.raises(QuotaSpent):
        CALLS["graphql"](github)
