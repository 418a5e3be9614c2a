"""One installation with everything around it: servers, supervised workers, a small disk and GitHub."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pika
import yaml
from dramatiq.errors import BrokerConnectionError
from pika.adapters.utils.connection_workflow import AMQPConnectorException

from bundlehub.errors import DatabaseUnavailable
from bundlehub.models.database import close_database
from tests.support.gitserver import GitServer
from tests.support.hub import Process
from tests.support.world import World

from .proxy import Proxy
from .servers import Postgres, RabbitMQ

ROOT = Path(__file__).parents[2]
OUTAGES = (BrokerConnectionError, DatabaseUnavailable, pika.exceptions.AMQPError, AMQPConnectorException)
PATIENCE_SECONDS = 300
SETTINGS = {
    "modules": ["tests.faults.plugin"],
    "locations": {"city": ["stamped", "unstamped", "bare"]},
    "builders": {
        "inventory": {"per": "location"},
        "pricing": {"per": "location"},
        "orders": {"per": "once", "handler": "tests.faults.plugin:take_order"},
    },
    "sources": {"disabled": ["github"]},  # Its search would find a bundle whose message was lost.
    "sweep_seconds": 4,
    "limits": {"network_seconds": 4},
}


def insist(condition):
    """Return the condition's first true value, through any outage."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        with suppress(*OUTAGES):
            if value := condition():
                return value
        assert time.monotonic() < deadline, f"waited in vain for {condition.__qualname__}"
        time.sleep(0.3)


class Worker:
    """`dramatiq bundlehub.actors`, started again whenever it ends, as systemd would."""

    def __init__(self, folder, name, environment):
        self.command = [sys.executable, "-m", "dramatiq", "bundlehub.actors", "--processes", "1"]
        self.command += ["--threads", "4", "--worker-shutdown-timeout", "10000"]
        self.place = (folder, folder / f"{name}.log", environment)
        self.closing, self.unasked_exits = threading.Event(), 0
        self._start()
        self.supervisor = threading.Thread(target=self._supervise, daemon=True)
        self.supervisor.start()

    def is_ready(self):
        process, offset = self.current
        with process.log_path.open("rb") as log:
            log.seek(offset)
            return process.popen.poll() is None and b"Worker process is ready" in log.read()

    def end(self, number):
        process = self.doomed = self.current[0]
        if number == signal.SIGKILL:
            process.kill()
        else:
            process.popen.send_signal(number)
            process.popen.wait(PATIENCE_SECONDS)

    def close(self):
        self.closing.set()
        self.supervisor.join()
        self.current[0].kill()

    def _start(self):
        offset = self.place[1].stat().st_size if self.place[1].exists() else 0
        self.doomed, self.current = None, (Process(self.command, *self.place), offset)

    def _supervise(self):
        while not self.closing.wait(0.2):
            if (process := self.current[0]).popen.poll() is not None:
                self.unasked_exits += process is not self.doomed
                process.kill()
                self._start()


class Rig(ExitStack):
    """Sets this process's environment, so that it can be a producer and read the database."""

    def __init__(self, folder, on_servers):
        super().__init__()
        self.folder, self.on_servers = folder, on_servers
        self.setup = "servers" if on_servers else "embedded"
        self.disk, self.ended = folder / "disk", threading.Event()

    def __exit__(self, *error):
        self.ended.set()
        return super().__exit__(*error)

    def sleep_until(self, moment):
        """Also ends the streams and the faults of a run that was cut short."""
        if self.ended.wait(max(moment - time.monotonic(), 0)):
            sys.exit()

    def build(self, without):
        self.disk.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=512m", "bundlehub-faults", self.disk]
        self.disk_is_small = os.geteuid() == 0 and subprocess.run(mount, capture_output=True).returncode == 0
        if self.disk_is_small:
            self.callback(subprocess.run, ["umount", "--lazy", self.disk])
        self.world = World(self.enter_context(GitServer(self.folder / "remote")))
        settings = SETTINGS | self.world.settings | {"github_token": self.world.token}
        if self.on_servers:
            settings |= self._start_servers()
        (self.folder / "bundlehub.yml").write_text(yaml.safe_dump(settings))
        (self.folder / "refused").mkdir()

        # With servers, each worker stands for a machine with a cache of its own.
        self.homes = [self.disk / name for name in (("one", "two") if self.on_servers else ("one", "one"))]
        for name in [name for name in os.environ if name.startswith("BUNDLEHUB_") or name == "GITHUB_TOKEN"]:
            del os.environ[name]
        os.environ.update(
            BUNDLEHUB_CONFIG=str(self.folder / "bundlehub.yml"), BUNDLEHUB_HOME=str(self.homes[0])
        )
        self.callback(close_database)
        more = {
            "PYTHONPATH": str(ROOT),
            "FAULTS_WITHOUT": ",".join(without),
            "dramatiq_restart_delay": "1000",
        }
        self.workers = []
        for number, home in enumerate(self.homes):
            environment = {**os.environ, **more, "BUNDLEHUB_HOME": str(home)}
            self.workers.append(Worker(self.folder, f"worker-{number}", environment))
            self.callback(self.workers[-1].close)
        for worker in self.workers:
            insist(worker.is_ready)
        self.command("queues")

    def command(self, *arguments):
        """Run `bundlehub ARGUMENTS` until it succeeds. An outage must not end it in a traceback."""

        def succeeds():
            command = [sys.executable, "-m", "bundlehub", *arguments]
            done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
            assert "Traceback" not in done.stderr and done.returncode in (0, 1), done.stderr
            return done.returncode == 0

        insist(succeeds)

    def _start_servers(self):
        self.rabbitmq, self.postgres = RabbitMQ(self.folder / "rabbitmq"), Postgres(self.folder / "postgres")
        self.proxies = [Proxy(self.rabbitmq.port), Proxy(self.postgres.port)]
        for each in (self.rabbitmq, self.postgres, *self.proxies):
            self.callback(each.close)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda server: server.start(), (self.rabbitmq, self.postgres)))
        self.rabbitmq.limit_stage_queues(None)
        self.broker_url = self.rabbitmq.url(self.proxies[0].port)
        return {"broker_url": self.broker_url, "database_url": self.postgres.url(self.proxies[1].port)}
