"""Puts back what release 0.1.0 left when it was killed. tests/data/schema-1/README.md says what that is."""

import gzip
import json
from contextlib import contextmanager, suppress
from pathlib import Path

import pika
import psycopg

from . import servers
from .hub import wait_for

FOLDER = Path(__file__).parents[1] / "data/schema-1/stopped"
NAME = "bhtest_old"  # The namespace, the exchange and the city. Stored digests cover it, so it cannot vary.
ADDRESS = b"127.0.0.1:00000"  # Stands for GitHub's.


def restore_embedded(home, github_host):
    home.mkdir()
    for name in ("broker.sqlite3", "bundlehub.sqlite3"):
        (home / name).write_bytes(_read(name, github_host))


def restore_postgresql(url, github_host):
    with psycopg.connect(url) as connection:
        connection.execute(_read("postgresql.sql", github_host))


@contextmanager
def restored_rabbitmq(hub, github_host):
    state = json.loads(_read("rabbitmq.json", github_host))
    queues = {each["queue"] for each in state["queues"]}
    queues |= {name.replace(hub.namespace, NAME) for name in hub.queues} | {f"inventory.{NAME}.kept"}
    exchanges = [each["exchange"] for each in state["exchanges"]]
    with servers.connect_to_rabbitmq(f"{servers.BROKER_URL.partition('?')[0]}?heartbeat=0") as connection:
        wait_for(lambda: _has_the_names(connection), 300)
        servers.delete_queues(queues, exchanges)
        try:
            _fill(connection, state)
            yield
        finally:
            hub.close()
            servers.delete_queues(queues, exchanges)


def _has_the_names(connection):
    """Another test run may be using them on this server."""
    with suppress(pika.exceptions.ChannelClosedByBroker):
        return connection.channel().queue_declare(f"{NAME}.lock", exclusive=True)


def _fill(connection, state):
    with connection.channel() as channel:
        channel.confirm_delivery()
        for exchange in state["exchanges"]:
            channel.exchange_declare(**exchange)
        for queue in state["queues"]:
            # They were classic queues, whatever this server's default is.
            arguments = (queue.get("arguments") or {}) | {"x-queue-type": "classic"}
            channel.queue_declare(**queue | {"arguments": arguments})
        for kind, *binding in state["bindings"]:
            (channel.queue_bind if kind == "queue" else channel.exchange_bind)(*binding)
        for each in state["messages"]:
            properties = pika.BasicProperties(**each["properties"])
            channel.basic_publish(each["exchange"], each["routing_key"], each["body"], properties)
        for each in state["messages"]:
            if each["redelivered"]:  # Closing the channel gives it back, marked so.
                assert channel.basic_get(each["queue"])[2].decode() == each["body"]


def _read(name, github_host):
    assert len(github_host) == len(ADDRESS), "another length would break SQLite's files"
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes()).replace(ADDRESS, github_host.encode())
