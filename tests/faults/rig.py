"""One installation with everything around it: servers, supervised workers, a small disk and GitHub."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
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

from .deployments import Cluster, PgBouncer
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
        "audit": {"per": "once", "handler": "tests.faults.plugin:audit", "bindings": ["pricing.*.stamped"]},
    },
    "sources": {"disabled": ["github"]},  # Its search would find a bundle whose message was lost.
    "sweep_seconds": 4,
    "limits": {"network_seconds": 4},
}

# These exist before any worker starts, as another consumer left them.
ADOPTED = {
    "inventory.city.bare": {"x-dead-letter-exchange": "dead"},
    "inventory.city.unstamped": {"x-queue-type": "quorum"},
}


@dataclass(frozen=True)
class Servers:
    """Which RabbitMQ and PostgreSQL a run has."""

    debian: Path | None = None
    queue_type: str | None = None
    cluster: bool = False
    pgbouncer: bool = False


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

    def __init__(self, folder, servers):
        super().__init__()
        self.folder, self.servers, self.on_servers = folder, servers, servers is not None
        self.setup = "servers" if servers else "embedded"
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
        self.settings = settings
        for name in ("bundlehub.yml", "whole.yml"):
            (self.folder / name).write_text(yaml.safe_dump(settings))
        (self.folder / "refused").mkdir()

        # With servers, each worker stands for a machine with a cache of its own.
        self.homes = [self.disk / name for name in (("one", "two") if self.on_servers else ("one", "one"))]
        for name in [name for name in os.environ if name.startswith("BUNDLEHUB_") or name == "GITHUB_TOKEN"]:
            del os.environ[name]
        os.environ["BUNDLEHUB_SEARCH_MODEL"] = "none"
        os.environ.update(
            BUNDLEHUB_CONFIG=str(self.folder / "bundlehub.yml"), BUNDLEHUB_HOME=str(self.homes[0])
        )
        self.callback(close_database)
        more = {
            "PYTHONPATH": str(ROOT),
            "FAULTS_WITHOUT": ",".join(without),
            "dramatiq_restart_delay": "1000",
        }
        self.workers, self.environment = [], {**os.environ, **more}
        for number, home in enumerate(self.homes):
            environment = self.environment | {"BUNDLEHUB_HOME": str(home)}
            self.workers.append(Worker(self.folder, f"worker-{number}", environment))
            self.callback(self.workers[-1].close)
        for worker in self.workers:
            insist(worker.is_ready)
        self.command("queues")

    def attempt(self, *arguments, env=None):
        """Run `bundlehub ARGUMENTS` once. An outage must not end it in a traceback."""
        command, environment = [sys.executable, "-m", "bundlehub", *arguments], os.environ | (env or {})
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert "Traceback" not in done.stderr and done.returncode in (0, 1), done.stderr
        return done

    def command(self, *arguments, env=None):
        insist(lambda: self.attempt(*arguments, env=env).returncode == 0)

    def connect(self):
        """To any node of RabbitMQ, past the proxies."""
        return pika.BlockingConnection([pika.URLParameters(node.url()) for node in self.nodes])

    def busiest_node(self, rng):
        """The only one, or the leader of a location's queue."""
        if not self.servers.cluster:
            return self.rabbitmq
        return insist(
            lambda: self.cluster.leader_of(f"inventory.city.{rng.choice(SETTINGS['locations']['city'])}")
        )

    def _start_servers(self):
        servers, self.postgres = self.servers, Postgres(self.folder / "postgres", self.servers.debian)
        if servers.cluster:
            broker = self.cluster = Cluster(self.folder, servers.debian)
            self.nodes = broker.nodes
        else:
            broker = RabbitMQ(self.folder / "rabbitmq", servers.debian)
            self.nodes = [broker]
        self.rabbitmq, database = self.nodes[0], [self.postgres]
        if servers.pgbouncer:
            database.append(PgBouncer(self.folder / "pgbouncer", self.postgres.url()))
        self.broker_proxies, self.database_proxy = (
            [Proxy(node.port) for node in self.nodes],
            Proxy(database[-1].port),
        )
        for each in (*self.nodes, *database, *self.broker_proxies, self.database_proxy):
            self.callback(each.close)
        with ThreadPoolExecutor() as pool:
            starting = pool.submit(broker.start)
            for server in database:
                server.start()
            starting.result()
        self.rabbitmq.limit_stage_queues(None)
        with self.connect() as connection:
            for queue, arguments in ADOPTED.items():
                connection.channel().queue_declare(queue, durable=True, arguments=arguments)
        self.broker_urls = [self.rabbitmq.url(proxy.port) for proxy in self.broker_proxies]
        return {
            "broker_url": ";".join(f"{url}?channel_max=8" for url in self.broker_urls),
            "database_url": database[-1].url(self.database_proxy.port),
            "queue_type": servers.queue_type,
        }
