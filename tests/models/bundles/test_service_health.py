import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from itertools import pairwise

import pytest

from bundlehub.clock import in_seconds, now
from bundlehub.errors import AccessDenied, BadToken, QuotaSpent, Throttled, Unavailable
from bundlehub.models.bundles import github_mutex
from bundlehub.models.bundles.quota import GITHUB_API, SharedLedger, github_outage
from bundlehub.models.bundles.service_health import Service, calling, troubles
from bundlehub.models.database import engine
from bundlehub.models.leases import Lease
from bundlehub.settings import get_settings


def fail(error, name="git.example"):
    with pytest.raises((type(error), QuotaSpent)) as caught, calling(name):
        raise error
    return caught.value


def end_pause(ago=1):
    Service.update(paused_until=in_seconds(-ago)).execute()


def minutes_of(error):
    return round((error.until - now()) / timedelta(minutes=1))


def test_a_pause_holds_back_requests_to_that_host_alone(database):
    until = fail(Throttled("slow down", in_seconds(3600))).until
    with pytest.raises(QuotaSpent, match="slow down") as caught, calling("git.example"):
        pytest.fail("it was sent")
    assert caught.value.until == until
    with calling("other.example"):
        assert ["slow down" in line for line in troubles()] == [True]


def test_pauses_grow_with_each_relapse_and_start_small_after_a_calm(database):
    minutes = []
    for _ in range(8):
        minutes.append(minutes_of(fail(Throttled("slow down"))))
        end_pause()
    end_pause(ago=600)
    assert [*minutes, minutes_of(fail(Throttled("slow down")))] == [1, 2, 4, 8, 16, 32, 60, 60, 1]
    assert troubles() == []


def test_requests_on_their_way_neither_lengthen_nor_end_a_pause(database):
    fail(Unavailable("down"))
    with calling("git.example"), suppress(QuotaSpent), calling("git.example"):
        fail(Throttled("slow down"))
        raise Throttled("slow down")
    assert minutes_of(fail(Unavailable("not reached"))) == 1


def test_a_refused_token_is_reported_until_a_request_works(database):
    fail(BadToken("set a valid token"), GITHUB_API)
    assert troubles() == [github_outage(get_settings()).reason] == ["set a valid token"]
    with calling(GITHUB_API):
        pass
    fail(AccessDenied("one private repository"), GITHUB_API)
    assert (troubles(), github_outage(get_settings())) == ([], None)


def test_a_spent_quota_is_an_outage_with_an_end(database):
    reset = in_seconds(900).replace(microsecond=0)
    SharedLedger(get_settings(), urgent=True).record("core", 60, 0, reset)
    assert github_outage(get_settings()).until == reset


def test_a_request_that_fails_gives_up_its_turn(database):
    def ask(_):
        try:
            with suppress(Unavailable), SharedLedger(get_settings(), urgent=False).request("graphql"):
                raise Unavailable("down")
        finally:
            engine().close()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(ask, range(6)))
    assert engine().execute_sql("SELECT count(*) FROM bundlehub_turn").fetchone() == (0,)


def test_githubs_git_being_down_is_an_outage_and_only_a_bad_token_is_remembered_long(database):
    for error, lasts in ((Unavailable("down"), False), (BadToken("refused"), True)):
        fail(error, "github.com")
        assert github_outage(get_settings()).reason == str(error)
        Service.update(problem_at=in_seconds(-3600)).execute()
        assert bool(github_outage(get_settings())) == lasts


def test_busy_processes_take_turns_one_request_at_a_time(database, monkeypatch):
    monkeypatch.setattr(github_mutex, "SHARE_SECONDS", 0.05)
    processes = [github_mutex.GitHubMutex("github"), github_mutex.GitHubMutex("github")]
    under_way, served = [], []

    def ask(line):
        """Each process stays busy until both have had the turn back, so one that kept it would hang."""
        while sum(one is not other for one, other in pairwise(served)) < 3:
            with line.turn():
                under_way.append(line)
                time.sleep(0.01)
                served.append(line)
                assert under_way.pop() is line and not under_way

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(ask, processes * 3))
    assert not Lease.is_held("github")


def test_a_process_with_one_busy_thread_also_gives_way_after_its_share(database, monkeypatch):
    monkeypatch.setattr(github_mutex, "SHARE_SECONDS", 0)
    monkeypatch.setattr(github_mutex, "_LOOK_SECONDS", 0.05)
    line, times = github_mutex.GitHubMutex("github"), []
    for _ in range(3):
        with line.turn():
            times.append(time.monotonic())
    # The turn stood free for long enough that a process in line must have looked.
    assert all(later - earlier > 0.05 for earlier, later in pairwise(times))
