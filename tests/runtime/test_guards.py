import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from bundlehub.models.queues.failures import Redelivery
from bundlehub.runtime.guards import MOST_CRASHES, KillsItsWorker, counting_crashes
from bundlehub.runtime.periodic import _send_heartbeats
from tests.support.servers import embedded_only

pytestmark = [embedded_only, pytest.mark.usefixtures("database")]


def one_try():
    with counting_crashes("message", threading.Event()):
        return "done"


def start_elsewhere(times):
    for _ in range(times):
        Redelivery.started("message")


def test_lost_connections_are_no_deaths_while_an_earlier_try_lives():
    with ThreadPoolExecutor() as pool:
        with counting_crashes("message", threading.Event()):
            _send_heartbeats()
            start_elsewhere(MOST_CRASHES)
            latest = pool.submit(one_try)
            assert not wait([latest], timeout=0.2).done
        assert latest.result() == "done"


def test_a_message_that_kills_slowly_is_set_aside_once_its_heartbeats_have_stopped(configure):
    configure(sweep_seconds=0.2)
    with counting_crashes("message", threading.Event()):
        _send_heartbeats()
    start_elsewhere(MOST_CRASHES - 1)
    with pytest.raises(KillsItsWorker):
        one_try()
