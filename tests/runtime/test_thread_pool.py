"""The threads that a builder's queues share."""

import threading

from bundlehub.models.database import engine
from bundlehub.runtime.ordered import thread_pool
from tests.support.hub import wait_for
from tests.support.servers import embedded_only


@embedded_only
def test_threads_that_replace_hung_ones_hold_no_connection_and_end_afterwards(database, monkeypatch):
    monkeypatch.setattr(thread_pool, "HUNG_SECONDS", 0.05)
    pool, mended, connected = thread_pool.ThreadPool("orders", 2), threading.Event(), []

    def hang():
        engine().execute_sql("SELECT 1")
        with thread_pool.running_user_code():
            connected.append(not engine().is_closed())
            mended.wait(30)

    for _ in range(6):
        pool.submit(hang)
    wait_for(lambda: pool.replace_hung_threads() or len(connected) == 6, 20)
    assert sum(connected) <= 2

    mended.set()
    wait_for(lambda: len(pool.threads) == 2, 20)
    pool.stop()
    pool.join(None)
