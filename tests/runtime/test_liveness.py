import os
import time

from bundlehub.runtime.liveness import FROZEN_SECONDS, Heartbeat, live_workers
from tests.support.hub import wait_for
from tests.support.servers import embedded_only


def test_a_worker_counts_while_it_beats_on_this_machine(tmp_path, monkeypatch):
    heartbeat = Heartbeat(tmp_path)
    heartbeat.beat()
    assert live_workers(tmp_path) == 1
    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "another-container")
        assert live_workers(tmp_path) == 0

    os.utime(heartbeat.file, (0, time.time() - FROZEN_SECONDS - 1))
    assert [live_workers(tmp_path), live_workers(tmp_path)] == [0, 0]
    heartbeat.beat()
    assert live_workers(tmp_path) == 1

    heartbeat.end()
    assert list(heartbeat.file.parent.iterdir()) == []


@embedded_only
def test_live_follows_the_worker_and_not_its_database(hub, configure):
    configure(bundles="false", database_url=f"sqlite:///{hub.write('ruined.db', 'not a database' * 100)}")
    hub.run("status", "--live", status=1)

    worker = hub.worker()
    wait_for(lambda: hub.json("status", "--live", status=None) == {"live": True, "processes": 1})
    hub.run("status", status=1)

    worker.kill()
    wait_for(lambda: hub.run("status", "--live", status=None).returncode == 1, 5)
