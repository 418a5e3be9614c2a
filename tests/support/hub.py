"""One installation of bundlehub, driven from outside as a user drives it."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress

import yaml

from bundlehub.models.bundles.runs import Run
from bundlehub.settings import get_settings

PIPELINE_QUEUES = ("requests", "pipeline", "pipeline.bulk", "backlog", "discovery")


def wait_for(condition, seconds=90):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


class Process:
    """A long-running command in a process group of its own."""

    def __init__(self, arguments, folder, log_path, environment):
        self.log_path = log_path
        with log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                arguments, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()

    def stop(self):
        self.popen.terminate()
        return self.popen.wait(60)


class Hub:
    """Commands and workers inherit this process's environment, so tests can read the same database."""

    def __init__(self, folder, namespace, on_servers):
        self.folder, self.namespace, self.on_servers = folder, namespace, on_servers
        self.processes = []
        # What the fixture deletes from RabbitMQ afterwards. A test adds what else it makes.
        self.queues = {f"{namespace}.{name}{end}" for name in PIPELINE_QUEUES for end in ("", ".DQ", ".XQ")}
        self.queues.add(f"{namespace}.unrouted")
        self.exchanges = {f"{namespace}{end}" for end in ("", ".claims", ".unrouted")}

    def write(self, name, text):
        path = self.folder / name
        path.write_text(textwrap.dedent(text))
        return path

    def write_settings(self, **settings):
        self.write("bundlehub.yml", yaml.safe_dump(settings))
        get_settings.cache_clear()

    def run(self, *arguments, status=0, env=None, input=None):
        """Run `bundlehub ARGUMENTS` and check its exit status, unless that is None."""
        done = self._complete(["-m", "bundlehub", *map(str, arguments)], env, input)
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def python(self, code, env=None):
        done = self._complete(["-c", textwrap.dedent(code)], env, None)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *python_arguments, env=None):
        log_path = self.folder / f"process-{len(self.processes)}.log"
        process = Process([sys.executable, *python_arguments], self.folder, log_path, self._environment(env))
        self.processes.append(process)
        return process

    def worker(self, *arguments, processes=1, threads=4, env=None, wait=True):
        """Start `dramatiq bundlehub.actors ARGUMENTS`."""
        sizes = ("--processes", str(processes), "--threads", str(threads))
        worker = self.start("-m", "dramatiq", "bundlehub.actors", *arguments, *sizes, env=env)
        if wait:
            wait_for(
                lambda: (
                    worker.log.count("Worker process is ready") == processes
                    or worker.popen.poll() is not None
                )
            )
            assert worker.popen.poll() is None, worker.log
        return worker

    def wait_until_idle(self):
        """Wait for every run to end. On the embedded broker with no worker, start one."""
        if not self.processes:
            self.worker()
        wait_for(lambda: not Run.count(Run.stage.is_null(False)))

    def close(self):
        for process in self.processes:
            process.kill()
            print(process.log[-3000:])  # pytest shows it if the test failed.

    def _complete(self, arguments, env, input):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder,
            env=self._environment(env),
            input=input,
            capture_output=True,
            text=True,
            timeout=240,
        )

    def _environment(self, more):
        return {**os.environ, "dramatiq_restart_delay": "300", **(more or {})}
