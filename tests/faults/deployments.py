"""Servers as larger installations have them: a cluster of RabbitMQ, and PgBouncer."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from .servers import Postgres, RabbitMQ


class Cluster:
    """Three nodes whose queues are quorum queues."""

    def __init__(self, folder, debian=None):
        self.nodes = [RabbitMQ(folder / f"rabbitmq-{number}", debian) for number in range(3)]
        first = self.nodes[0]
        for node in self.nodes:
            node.configure("default_queue_type = quorum")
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
            list(pool.map(RabbitMQ.start, others))
        first.run("rabbitmqctl", "await_online_nodes", len(self.nodes))

    def leader_of(self, queue):
        """None while the queue is missing or has no leader."""
        node = self.nodes[0]
        node.run("rabbitmqctl", "list_queues", "name", "leader", "--formatter=json", "--silent")
        text = (node.folder / "output.log").read_text(errors="replace")
        listed = json.JSONDecoder().raw_decode(text, text.rindex("[\n"))[0]
        leaders = {each["name"]: each["leader"] for each in listed}
        return next((node for node in self.nodes if node.name == leaders.get(queue)), None)


class PgBouncer(Postgres):
    """In transaction mode, with so few connections that clients keep getting each other's."""

    IMMEDIATE = signal.SIGKILL  # It has no handler for SIGQUIT, which a background job ignores.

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
