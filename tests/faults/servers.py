"""A RabbitMQ node and a PostgreSQL cluster that belong to one run, and so may be restarted and killed."""

import glob
import json
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pika
import psycopg

from tests.support.hub import wait_for

# Debian's scripts on the PATH change user and use the system's own node, so the real ones come first.
PLACES = ("/usr/lib/rabbitmq/bin", "/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/sbin", "/usr/bin")
START_SECONDS = 240
# A server's folder appears under the other Debian by the same path, to that server alone.
ENTER = """debian=$1 folder=$2 && shift 2 &&
mkdir -p "$debian$folder" && mount --bind "$folder" "$debian$folder" &&
exec chroot --userspec=nobody:nogroup "$debian" env --chdir="$folder" "$@"
"""


def find(program, debian=""):
    folders = [folder for place in PLACES for folder in sorted(glob.glob(f"{debian}{place}"), reverse=True)]
    return shutil.which(program, path=os.pathsep.join([*folders, os.environ["PATH"]]))


def missing_programs():
    return [
        name for name in ("rabbitmq-server", "rabbitmqctl", "epmd", "initdb", "postgres") if not find(name)
    ]


def free_port():
    """Below the ports that clients get, one of which could take it while its server is down."""
    while True:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", random.SystemRandom().randrange(10_000, 25_000)))
            return probe.getsockname()[1]


class Server:
    """Others must be allowed to enter the folder's parents, since root runs a server as its own user.

    With `debian`, the programs are those of the Debian that is installed in that folder.
    """

    user = ""

    def __init__(self, folder, debian=None):
        self.folder, self.debian, self.port, self.process = Path(folder), debian, free_port(), None
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
        self.identity, self.closed = {}, False
        self.folder.mkdir()
        if os.geteuid() == 0:
            known = {account.pw_name for account in pwd.getpwall()}
            account = pwd.getpwnam(self.user if self.user in known and not debian else "nobody")
            if not debian:
                self.identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            os.chown(folder, account.pw_uid, account.pw_gid)

    def spawn(self, program, *arguments):
        assert not self.closed, "a restart that was under way must not outlive the run"
        command = [find(program)]
        if self.debian:
            inside = find(program, self.debian).removeprefix(str(self.debian))
            command = ["unshare", "--mount", "sh", "-c", ENTER, "sh", self.debian, self.folder, inside]
        with (self.folder / "output.log").open("ab") as log:
            return subprocess.Popen(
                [*command, *map(str, arguments)],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.identity,
            )

    def run(self, program, *arguments):
        assert self.spawn(program, *arguments).wait() == 0, self.log()

    def log(self):
        return (self.folder / "output.log").read_text(errors="replace")[-3000:]

    def wait_until_up(self):
        wait_for(lambda: self.process.poll() is not None or self.answers(), START_SECONDS)
        assert self.process.poll() is None, self.log()

    def stop(self, number):
        self.process.send_signal(number)
        self.process.wait(START_SECONDS)


class Postgres(Server):
    user = "postgres"
    FAST, IMMEDIATE = signal.SIGINT, signal.SIGQUIT

    def url(self, port=None):
        return f"postgresql://postgres@127.0.0.1:{port or self.port}/postgres"

    def start(self):
        if not (self.folder / "data").exists():
            self.run("initdb", "data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync")
        # It is never the machine that crashes, so syncing the whole folder at each start would prove nothing.
        options = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", f"port={self.port}")
        options += ("dynamic_shared_memory_type=mmap",)  # A chroot has no /dev/shm.
        self.process = self.spawn("postgres", "-D", "data", *(f"--{option}" for option in options))
        self.wait_until_up()

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url(), connect_timeout=5):
            return True

    def close(self):
        self.closed = True
        if self.process:
            self.stop(self.IMMEDIATE)


class RabbitMQ(Server):
    user = "rabbitmq"

    def __init__(self, folder, debian=None):
        super().__init__(folder, debian)
        self.epmd, self.name = None, f"faults{self.port}@localhost"
        self.configure(f"listeners.tcp.only = 127.0.0.1:{self.port}")
        self.configure("total_memory_available_override_value = 4GB")  # A chroot has no /proc to ask.
        (self.folder / "plugins").write_text("[].\n")
        paths = {
            "CONFIG_FILE": "rabbitmq.conf",
            "ADVANCED_CONFIG_FILE": "absent.config",
            "CONF_ENV_FILE": "absent.conf",
            "ENABLED_PLUGINS_FILE": "plugins",
            "MNESIA_BASE": "data",
            "LOG_BASE": "log",
        }
        self.environment |= {f"RABBITMQ_{name}": str(self.folder / path) for name, path in paths.items()}
        self.environment |= {
            "RABBITMQ_NODENAME": self.name,
            "RABBITMQ_DIST_PORT": str(free_port()),
            "ERL_EPMD_PORT": str(free_port()),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_FLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
            " +S 2 +sbwt none +sbwtdcpu none +sbwtdio none",
        }

    def configure(self, *lines):
        with (self.folder / "rabbitmq.conf").open("a") as file:
            print(*lines, sep="\n", file=file)

    def url(self, port=None):
        return f"amqp://guest:guest@127.0.0.1:{port or self.port}/%2F"

    def connect(self):
        return pika.BlockingConnection(pika.URLParameters(self.url()))

    def start(self):
        self.epmd = self.epmd or self.spawn("epmd")
        self.process = self.spawn("rabbitmq-server")
        self.wait_until_up()

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def limit_stage_queues(self, length):
        """Set no length first: RabbitMQ applies a length before the overflow rule that comes with it,
        and so would drop the messages that it holds."""
        policy = {"overflow": "reject-publish", **({} if length is None else {"max-length": length})}
        self.run("rabbitmqctl", "set_policy", "stages", r"^bundlehub\.pipeline", json.dumps(policy))

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        wait_for(lambda: not self.answers())

    def close(self):
        self.closed = True
        if self.process:
            self.kill()
        if self.epmd:
            self.epmd.kill()
            self.epmd.wait()
