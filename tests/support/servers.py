"""The RabbitMQ and PostgreSQL that tests use. Without them tests skip, or fail if they are required."""

import os
import uuid
from contextlib import contextmanager
from functools import cache
from urllib.parse import urlsplit

import pika
import psycopg
import pytest

from bundlehub.brokers.rabbitmq.owners import ANSWERS, OWNERS, claim_keys

BROKER_URL = os.environ.get("BUNDLEHUB_TEST_BROKER_URL", "amqp://guest:guest@127.0.0.1:5672/%2F")
DATABASE_URL = os.environ.get("BUNDLEHUB_TEST_DATABASE_URL", "postgresql://postgres@127.0.0.1:5432/postgres")

embedded_only = pytest.mark.parametrize("database", ["embedded"], indirect=True)
only_on_servers = pytest.mark.parametrize("database", ["servers"], indirect=True)


def skip_or_fail(reason):
    if os.environ.get("BUNDLEHUB_TEST_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


def connect_to_rabbitmq(url=BROKER_URL):
    return pika.BlockingConnection(pika.URLParameters(url))


@cache
def _missing_server():
    try:
        psycopg.connect(DATABASE_URL, connect_timeout=5).close()
    except psycopg.OperationalError:
        return "PostgreSQL does not answer; start it, or set BUNDLEHUB_TEST_DATABASE_URL"
    try:
        connect_to_rabbitmq().close()
    except (pika.exceptions.AMQPError, OSError):
        return "RabbitMQ does not answer; start it, or set BUNDLEHUB_TEST_BROKER_URL"
    return None


def require_servers():
    if reason := _missing_server():
        skip_or_fail(reason)


def unique_name():
    return f"bhtest_{uuid.uuid4().hex[:12]}"


@contextmanager
def new_database():
    name = unique_name()
    with psycopg.connect(DATABASE_URL, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
    try:
        yield urlsplit(DATABASE_URL)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(DATABASE_URL, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def delete_queues(queues, exchanges=()):
    with connect_to_rabbitmq() as connection:
        channel = connection.channel()
        for queue in queues:
            channel.queue_delete(queue)
        for exchange in exchanges:
            channel.exchange_delete(exchange)
        # A queue's first claim is removed too. Only location queues have one, and the shortest name owns it.
        owner = min(exchanges, key=len, default="")
        for queue in queues:
            for key in () if queue.startswith(owner) else claim_keys(queue, 0, owner):
                channel.exchange_unbind(ANSWERS, OWNERS, key)
