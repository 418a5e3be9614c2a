"""Installations that are driven from outside, as users drive them, and ways to time them."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median

import psutil
import psycopg
import yaml

from tests.support import servers
from tests.support.hub import PIPELINE_QUEUES, Process

ROOT = Path(__file__).parent.parent
PROGRAMS = Path(sys.executable).parent
SETUPS = {"embedded": False, "servers": True}
LEFT_OUT = ("BUNDLEHUB_", "GITHUB_", "PYTHONDONTWRITEBYTECODE")  # An installed package has its bytecode.


@dataclass(frozen=True)
class Options:
    quick: bool
    repositories: Path | None
    applications: Path | None = None

    @property
    def runs(self):
        return range(self.size(3, 1))

    def size(self, full, quick):
        return quick if self.quick else full


def medians(runs):
    """Each run is a dict of figures."""
    runs = list(runs)
    return {name: median(run[name] for run in runs) for name in runs[0]}


def timed(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def wait_for(condition, pause=0.05, seconds=900):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the work never ended"
        time.sleep(pause)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="bundlehub-benchmark-") as folder:
        yield Path(folder)


def family(process):
    parent = psutil.Process(process.popen.pid)
    return [parent, *parent.children(recursive=True)]


def memory_mb(process, field="VmRSS"):
    """Of the largest process in its family. VmHWM is the peak."""
    reports = (Path(f"/proc/{each.pid}/status").read_text() for each in family(process))
    return max(int(report.partition(f"{field}:")[2].split()[0]) for report in reports) / 1024


class Installation(ExitStack):
    """A folder, a database and queues of its own, all gone afterwards. Peers get one too."""

    def __init__(self, on_servers=True, **settings):
        super().__init__()
        self.on_servers, self.name = on_servers, servers.unique_name()
        self.folder = self.enter_context(scratch())
        self.home = self.folder / "home"
        self.queues = set()
        self.own_queues(f"{self.name}.{queue}" for queue in (*PIPELINE_QUEUES, "unrouted"))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(LEFT_OUT)}
        self.environment = inherited | {"PYTHONPATH": str(ROOT), "no_proxy": "127.0.0.1"}
        self.configure(home=self.home, namespace=self.name, exchange=self.name, search_model="none")
        self.configure(**settings)
        if on_servers:
            self.database_url = self.enter_context(servers.new_database())
            self.configure(database_url=self.database_url, broker_url=servers.BROKER_URL)
            exchanges = [f"{self.name}{end}" for end in ("", ".claims", ".unrouted")]
            self.callback(servers.delete_queues, self.queues, exchanges)

    def configure(self, **settings):
        self.environment |= {f"BUNDLEHUB_{name.upper()}": str(value) for name, value in settings.items()}

    def own_queues(self, names):
        self.queues |= {name + end for name in names for end in ("", ".DQ", ".XQ")}

    def add_locations(self, count):
        """Returns their inventory queues."""
        locations = [f"wh_{number}" for number in range(count)]
        layout = {"locations": {self.name: locations}, "builders": {"inventory": {"per": "location"}}}
        (self.folder / "bundlehub.yml").write_text(yaml.safe_dump(layout))
        queues = [f"inventory.{self.name}.{location}" for location in locations]
        self.queues.update(queues)
        self.run("bundlehub", "queues")
        return queues

    def run(self, program, *arguments, input=None):
        """Run a program of this Python's, and return its output."""
        command = [PROGRAMS / program, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, input=input, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run("bundlehub", *arguments, "--json"))

    def add(self, names, *options):
        self.run("bundlehub", "add", "--file", "-", *options, input="\n".join(names))

    @contextmanager
    def running(self, program, *arguments):
        log = self.folder / f"{servers.unique_name()}.log"
        process = Process([PROGRAMS / program, *map(str, arguments)], self.folder, log, self.environment)
        try:
            yield process
        except Exception:
            print(process.log[-3000:], file=sys.stderr)
            raise
        finally:
            process.kill()

    @contextmanager
    def worker(self, processes=2):
        """`dramatiq bundlehub.actors`, once it is ready."""
        with self.running("dramatiq", "bundlehub.actors", "--processes", processes) as worker:
            wait_for(lambda: worker.log.count("Worker process is ready") == processes, seconds=120)
            yield worker

    @cached_property
    def database(self):
        if self.on_servers:
            return self.enter_context(psycopg.connect(self.database_url, autocommit=True))
        path = self.home / "bundlehub.sqlite3"
        return self.enter_context(closing(sqlite3.connect(path, timeout=60, isolation_level=None)))

    def sql(self, statement):
        cursor = self.database.execute(statement)
        return cursor.fetchall() if cursor.description else []

    def value(self, query):
        return self.sql(query)[0][0]

    def settle(self):
        """Leave PostgreSQL as it would be hours after a bulk load."""
        if self.on_servers:
            self.sql("VACUUM ANALYZE")
