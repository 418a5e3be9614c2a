import dramatiq
import pytest
from dramatiq.middleware import TimeLimitExceeded

from bundlehub.clock import in_seconds
from bundlehub.errors import BadInput, DatabaseUnavailable, QuotaSpent, Unavailable
from bundlehub.runtime.retry import Again, Policy, SetAside, Tries, decide

POLICY = Policy(1000, "a.setting")


def play(error, policy=POLICY, most=200):
    """The waits between the tries of work that always fails so, and the reason for which it is set aside."""
    tries, waits = Tries(), []
    while len(waits) < most:
        if isinstance(decision := decide(error, tries, policy), SetAside):
            return waits, decision.reason
        tries = decision.tries
        waits.append(decision.seconds)
    return waits, None


@pytest.mark.parametrize(
    ("error", "options", "retries", "reason"),
    [
        (BadInput("no"), {}, 0, "no"),
        (TimeLimitExceeded(), {}, 0, "it ran past its time limit (a.setting)"),
        (KeyError(1), {"throws": (OSError, KeyError)}, 0, "KeyError: 1"),
        (KeyError(1), {}, 3, "KeyError: 1 (tried 4 times)"),
        (SystemExit(1), {"max_retries": 0}, 0, "SystemExit: 1"),
        (KeyError(1), {"retry_when": lambda retries, error: retries < 7}, 7, "KeyError: 1 (tried 8 times)"),
        (KeyError(1), {"max_retries": None}, 200, None),
        (Unavailable("down"), {"max_retries": 0}, 44, "down (tried 45 times)"),
        (DatabaseUnavailable("down"), {"max_retries": 0}, 200, None),
        (dramatiq.ConnectionFailed("down"), {"throws": Exception}, 200, None),
    ],
)
def test_an_errors_class_and_the_options_say_how_often_to_try(error, options, retries, reason):
    waits, found = play(error, POLICY.given(options))
    assert (len(waits), found) == (retries, reason)


def test_a_passing_fault_is_tried_for_about_half_an_hour_and_an_outage_every_few_seconds():
    assert 19 * 60 < sum(play(Unavailable("down"))[0]) < 41 * 60
    assert max(play(DatabaseUnavailable("down"))[0]) <= 10


def test_a_wait_ends_after_its_time_and_goes_in_steps_that_rabbitmq_allows():
    assert 59 < decide(QuotaSpent("spent", in_seconds(60)), Tries(), POLICY).seconds < 62
    assert decide(QuotaSpent("spent", in_seconds(3600)), Tries(), POLICY) == Again(900, Tries())
    assert decide(dramatiq.Retry(delay=5500), Tries(), POLICY) == Again(5.5, Tries(retries=1))
