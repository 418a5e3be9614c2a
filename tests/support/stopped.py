"""Puts back what a release stored. The README in each folder of tests/data/schema-* says what that is."""

import gzip
import json
import shutil
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pika
import psycopg
import pytest

from bundlehub.settings import get_settings

from . import servers
from .hub import wait_for

DATA = Path(__file__).parents[1] / "data"
ADDRESS = b"127.0.0.1:00000"  # Stands for GitHub's.
SERVER_AND_DATABASE = "SELECT 'server ' || system_identifier, current_database() FROM pg_control_system()"

servers_in_ci = pytest.mark.parametrize(
    "database", ["embedded", pytest.param("servers", marks=pytest.mark.thorough)], indirect=True
)


@dataclass(frozen=True)
class Dump:
    folder: Path
    name: str = ""  # The namespace, the exchange and the city. Stored digests cover it, so it cannot vary.

    def restore_database(self, hub, github_host):
        """On an embedded installation, this restores the broker's file too."""
        if hub.on_servers:
            with psycopg.connect(get_settings().database_url) as connection:
                connection.execute(self._read_for_servers("postgresql.sql", github_host))
            return
        get_settings().home.mkdir()
        for name in ("broker.sqlite3", "bundlehub.sqlite3"):
            (get_settings().home / name).write_bytes(self._read(name, github_host))

    def restore_users_files(self, hub):
        for name in ("bundlehub.yml", "mine.py"):
            shutil.copy(self.folder / name, hub.folder)
        get_settings.cache_clear()

    def answers(self, hub, github_host):
        """What the release itself gave when it was asked about this data."""
        kind = "servers" if hub.on_servers else "embedded"
        return json.loads(self._read(f"answers-{kind}.json", github_host))

    @contextmanager
    def restored(self, hub, github_host):
        """The database and the queues."""
        self.restore_database(hub, github_host)
        if not hub.on_servers:
            yield
            return
        state = json.loads(self._read_for_servers("rabbitmq.json", github_host))
        queues = {each["queue"] for each in state["queues"]}
        queues |= {name.replace(hub.namespace, self.name) for name in hub.queues}
        queues |= {f"{kind}.{self.name}.kept" for kind in ("inventory", "pricing")}  # The tests add these.
        exchanges = [each["exchange"] for each in state["exchanges"]]
        with servers.connect_to_rabbitmq(f"{servers.BROKER_URL.partition('?')[0]}?heartbeat=0") as connection:
            wait_for(lambda: self._has_the_names(connection), 300)
            servers.delete_queues(queues, exchanges)
            try:
                _fill(connection, state)
                yield
            finally:
                hub.close()
                servers.delete_queues(queues, exchanges)

    def _has_the_names(self, connection):
        """Another test run may be using them on this server."""
        with suppress(pika.exceptions.ChannelClosedByBroker):
            return connection.channel().queue_declare(f"{self.name}.lock", exclusive=True)

    def _read(self, name, github_host):
        assert len(github_host) == len(ADDRESS), "another length would break SQLite's files"
        data = gzip.decompress((self.folder / f"{name}.gz").read_bytes())
        return data.replace(ADDRESS, github_host.encode())

    def _read_for_servers(self, name, github_host):
        """An upgrade keeps its database, so the claims on the queues must name the one that the test has."""
        with psycopg.connect(get_settings().database_url) as connection:
            server, database = connection.execute(SERVER_AND_DATABASE).fetchone()
        data = self._read(name, github_host)
        return data.replace(b"(the server)", server.encode()).replace(b"(the database)", database.encode())


FIRST = Dump(DATA / "schema-1/stopped", "bhtest_old")
SECOND = Dump(DATA / "schema-2", "bhtest_two")
THIRD = Dump(DATA / "schema-3", "bhtest_three")


def as_far_as(old, new):
    """`new` without the keys that `old` lacks, at any depth, since a later version may tell more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list):
        return [*map(as_far_as, old, new), *new[len(old) :]]
    return new


def _fill(connection, state):
    with connection.channel() as channel:
        channel.confirm_delivery()
        # Other installations use the shared ones too, so those are never deleted.
        for exchange in (*state["exchanges"], *state.get("shared_exchanges", ())):
            channel.exchange_declare(**exchange)
        for queue in state["queues"]:
            # They were classic queues, whatever this server's default is.
            arguments = (queue.get("arguments") or {}) | {"x-queue-type": "classic"}
            channel.queue_declare(**queue | {"arguments": arguments})
        for kind, *binding in state["bindings"]:
            (channel.queue_bind if kind == "queue" else channel.exchange_bind)(*binding)
        published = set()
        for each in state["messages"]:
            # A message that reached several queues is listed for each of them.
            sent = json.dumps([each[key] for key in ("exchange", "routing_key", "body", "properties")])
            if not (each["exchange"] and each["properties"].get("message_id") and sent in published):
                properties = pika.BasicProperties(**each["properties"])
                channel.basic_publish(each["exchange"], each["routing_key"], each["body"], properties)
            published.add(sent)
        for each in state["messages"]:
            if each["redelivered"]:  # Closing the channel gives it back, marked so.
                assert channel.basic_get(each["queue"])[2].decode() == each["body"]
