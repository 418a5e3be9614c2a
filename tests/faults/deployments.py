"""Servers as larger installations have them: another RabbitMQ, a cluster of it, and PgBouncer."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import psycopg

from .servers import RabbitMQ, Server

# The folder appears under the root by the same path, and only this process and its children see that.
_ENTER = 'mkdir -p "$1$2" && mount --bind "$2" "$1$2" && root=$1 && shift 2 && exec chroot "$root" "$@"'


class Node(RabbitMQ):
    """With `root`, it runs the RabbitMQ of the Debian that is installed in that folder."""

    def __init__(self, folder, root=None, queue_type=None):
        super().__init__(folder)
        self.root, self.name = root, self.environment["RABBITMQ_NODENAME"]
        self.configure("total_memory_available_override_value = 4GB")  # A chroot has no /proc to ask.
        if queue_type:
            self.configure(f"default_queue_type = {queue_type}")

    def configure(self, *lines):
        with (self.folder / "rabbitmq.conf").open("a") as file:
            print(*lines, sep="\n", file=file)

    def spawn(self, program, *arguments):
        if not self.root:
            return super().spawn(program, *arguments)
        assert not self.closed, "a restart that was under way must not outlive the run"
        enter = ["unshare", "--mount", "sh", "-c", _ENTER, "sh", self.root, self.folder]
        with (self.folder / "output.log").open("ab") as log:
            return subprocess.Popen(
                [*enter, program, *map(str, arguments)],
                env=self.environment | {"PATH": "/usr/lib/rabbitmq/bin:/usr/bin:/usr/sbin"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


class Cluster:
    """Three nodes whose queues are quorum queues."""

    def __init__(self, folder, root=None):
        self.nodes = [Node(folder / f"rabbitmq-{number}", root, "quorum") for number in range(3)]
        first = self.nodes[0]
        for node in self.nodes:
            node.environment["ERL_EPMD_PORT"] = first.environment["ERL_EPMD_PORT"]
            node.environment["RABBITMQ_ERLANG_COOKIE"] = "faults"
        for node in self.nodes[1:]:
            node.configure(
                "cluster_formation.peer_discovery_backend = classic_config",
                f"cluster_formation.classic_config.nodes.1 = {first.name}",
                f"cluster_formation.classic_config.nodes.2 = {node.name}",
            )

    def start(self):
        first, *others = self.nodes
        first.start()
        for node in others:
            node.epmd = first.epmd
        with ThreadPoolExecutor() as pool:
            list(pool.map(Node.start, others))
        first.run("rabbitmqctl", "await_online_nodes", len(self.nodes))

    def leader_of(self, queue):
        """None while the queue is missing or has no leader."""
        node = self.nodes[0]
        node.run("rabbitmqctl", "list_queues", "name", "leader", "--formatter=json", "--silent")
        text = (node.folder / "output.log").read_text(errors="replace")
        listed = json.JSONDecoder().raw_decode(text, text.rindex("[\n"))[0]
        leaders = {each["name"]: each["leader"] for each in listed}
        return next((node for node in self.nodes if node.name == leaders.get(queue)), None)


class PgBouncer(Server):
    """In transaction mode, with so few connections that clients keep getting each other's."""

    user = "postgres"

    def __init__(self, folder, database_url):
        super().__init__(folder)
        self.target = urlsplit(database_url)
        host, user = self.target.hostname or "127.0.0.1", self.target.username or "postgres"
        password = f" password={self.target.password}" if self.target.password else ""
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={host} port={self.target.port or 5432} user={user}{password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
            "max_client_conn = 500\nserver_login_retry = 1\n"
        )

    def url(self, port=None):
        return f"postgresql://postgres@127.0.0.1:{port or self.port}{self.target.path}"

    def start(self):
        self.process = self.spawn("pgbouncer", "pgbouncer.ini")
        self.wait_until_up()

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url(), connect_timeout=5):
            return True

    def close(self):
        self.closed = True
        if self.process:
            self.stop(signal.SIGKILL)
