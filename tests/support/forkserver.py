"""Starts Python processes as forks of one that has imported the large libraries already.

Importing them is most of what a command costs. Each fork is a process of its own, with its own environment,
folder and process group, and it imports Dramatiq and our upper layers itself.
This file is also the server's script.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
import types
from contextlib import suppress

# Nothing here may read the environment or start a thread on import, as Dramatiq does.
LIBRARIES = """
    apscheduler.schedulers.background apscheduler.triggers.cron argparse asyncio click
    concurrent.futures.thread ctypes dulwich.client dulwich.repo feedparser filelock github ijson
    importlib.metadata msgspec multiprocessing.connection multiprocessing.sharedctypes peewee pika
    platformdirs playhouse.migrate playhouse.pool psycopg requests rich.console rich.progress rich.table
    sqlite3 yaml zoneinfo
"""
LOWER_LAYERS = ("composer", "models", "scoring", "bundles.git", "bundles.hosts")
# An interpreter reads these only as it starts.
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")


def _read_at_start(environment):
    return {name: value for name, value in environment.items() if name.startswith(READ_AT_START)}


class ForkServer:
    def __init__(self):
        self.environment = dict(os.environ)
        self.lock, self.process, self.control = threading.Lock(), None, None

    def can_start(self, arguments, environment):
        same_interpreter = _read_at_start(environment) == _read_at_start(self.environment)
        return sys.platform == "linux" and arguments[0] in ("-m", "-c") and same_interpreter

    def start(self, arguments, folder, environment, streams):
        """Like `python ARGUMENTS` in a new session, with these three files as its standard streams."""
        ours, theirs = socket.socketpair()
        with self.lock, theirs:
            if not self.process:
                self._launch()
            socket.send_fds(self.control, [b"."], [theirs.fileno(), *(each.fileno() for each in streams)])
        ours.sendall(json.dumps([arguments, str(folder), environment]).encode() + b"\n")
        return Fork(arguments, ours)

    def _launch(self):
        self.control, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", __file__]
            self.process = subprocess.Popen(
                command, env=self.environment, stdin=theirs, stdout=subprocess.PIPE
            )
        atexit.register(self._close)

    def _close(self):
        self.control.close()
        self.process.wait()


class Fork:
    """The part of `subprocess.Popen` that tests use. The line carries the pid, then the exit status."""

    def __init__(self, arguments, line):
        self.args, self.line, self.returncode = arguments, line, None
        self.pid = self._receive()

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self.line], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._receive(socket.MSG_PEEK)  # Another thread may be waiting too.
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __del__(self):
        self.line.close()

    def _receive(self, flags=0):
        number = self.line.recv(8, flags)
        assert number, "the fork server has ended"
        return int.from_bytes(number, signed=True)


def _send(line, number):
    with suppress(OSError):
        os.write(line, number.to_bytes(8, signed=True))


def _serve():
    """Returns only in a fork, with its line and its streams."""
    lines = {}

    def report_exits(*_):
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                line = lines.pop(ended[0])
                _send(line, os.waitstatus_to_exitcode(ended[1]))
                os.close(line)

    signal.signal(signal.SIGCHLD, report_exits)
    with socket.socket(fileno=os.dup(0)) as control:
        while files := socket.recv_fds(control, 1, 4)[1]:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
            pid = os.fork()
            if pid:
                lines[pid], *unused = files
            else:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                unused = lines.values()
            for file in unused:
                os.close(file)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            if not pid:
                return files
    sys.exit()


def _become(line, *streams):
    os.setsid()
    _send(line, os.getpid())
    with open(line, "rb") as request:
        (option, target, *rest), folder, environment = json.loads(request.readline())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = [option, *rest]
    sys.path.insert(0, folder if option == "-m" else "")
    if option == "-m":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        sys.modules["__main__"] = main = types.ModuleType("__main__")
        exec(compile(target, "<string>", "exec"), vars(main))


def _preload():
    for library in LIBRARIES.split():
        importlib.import_module(library)
    for layer in LOWER_LAYERS:
        package = importlib.import_module(f"bundlehub.{layer}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    assert "dramatiq" not in sys.modules and threading.active_count() == 1
    gc.freeze()  # Or else each fork copies all this memory at its first collection.


def _leave():
    """Runs after all threads and other exit handlers. Freeing every object would cost more than most work."""
    if isinstance(status, int):
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        os._exit(status)


if __name__ == "__main__":
    status = None
    atexit.register(_leave)
    _preload()
    try:
        _become(*_serve())
        status = 0
    except SystemExit as end:
        status = end.code or 0
        raise
