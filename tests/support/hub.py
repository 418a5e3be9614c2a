"""One installation of bundlehub, driven from outside as a user drives it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from contextlib import suppress

import yaml

from bundlehub.models.bundles.runs import Run
from bundlehub.settings import get_settings

from .forkserver import ForkServer

FORKS = ForkServer()
PIPELINE_QUEUES = ("requests", "pipeline", "pipeline.bulk", "backlog", "discovery")


def wait_for(condition, seconds=90):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while True:
        asked_at = time.monotonic()
        if value := condition():
            return value
        assert time.monotonic() < deadline, "the condition never came true"
        # A costly condition, such as a command, must leave the CPU to the work that it waits for.
        time.sleep(min(0.05 + 2 * (time.monotonic() - asked_at), 1))


def _spawn(command, folder, environment, streams, fresh):
    program, *arguments = map(str, command)
    if not fresh and program == sys.executable and FORKS.can_start(arguments, environment):
        return FORKS.start(arguments, folder, environment, streams)
    stdin, stdout, stderr = streams
    return subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    )


def _feed(pipe, text):
    with suppress(BrokenPipeError), open(pipe, "w") as writer:
        writer.write(text)


class Process:
    """A long-running command in a process group of its own."""

    def __init__(self, arguments, folder, log_path, environment, fresh=True):
        self.log_path = log_path
        with open(os.devnull) as nothing, log_path.open("ab") as log:
            self.popen = _spawn(arguments, folder, environment, (nothing, log, log), fresh)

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
    """Commands and workers inherit this process's environment, so tests can read the same database.

    They are forks of a process that has our lower layers loaded. A test of what importing does, or of
    what a process costs, sets `hub.fresh = True` and gets new interpreters.
    """

    def __init__(self, folder, namespace, on_servers):
        self.folder, self.namespace, self.on_servers = folder, namespace, on_servers
        self.processes, self.fresh = [], False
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
        command = [sys.executable, *python_arguments]
        process = Process(command, self.folder, log_path, self._environment(env), self.fresh)
        self.processes.append(process)
        return process

    def worker(self, *arguments, processes=1, threads=4, env=None, wait=True):
        """Start `dramatiq bundlehub.actors ARGUMENTS`."""
        sizes = ("--processes", str(processes), "--threads", str(threads))
        if not wait:  # Dramatiq would wait 30 seconds before it notices a process that dies as it boots.
            arguments += ("--worker-fork-timeout", "500")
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
        command, (reading, writing) = [sys.executable, *arguments], os.pipe()
        threading.Thread(target=_feed, args=(writing, input or ""), daemon=True).start()
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            with open(reading) as stdin:
                streams = (stdin, stdout, stderr)
                process = _spawn(command, self.folder, self._environment(env), streams, self.fresh)
            try:
                status = process.wait(240)
            finally:
                process.kill()
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())

    def _environment(self, more):
        # Dramatiq's waits in ms: before it reconnects, and between looks for a stop or a due retry.
        waits = {"dramatiq_restart_delay": "300", "dramatiq_worker_timeout": "250"}
        return {**os.environ, **waits, **(more or {})}
