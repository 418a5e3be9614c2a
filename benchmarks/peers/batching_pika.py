"""`batching_pika BATCH QUEUE…` is written by hand, with one statement and acknowledgement a batch."""

import json
import os
import sys

import pika
import psycopg

BATCH = int(sys.argv[1])
APPLY = """
WITH new AS (
    INSERT INTO movement SELECT * FROM json_populate_recordset(NULL::movement, %s)
    ON CONFLICT DO NOTHING RETURNING place, sku, change
)
INSERT INTO stock SELECT place, sku, sum(change) FROM new GROUP BY place, sku
ON CONFLICT (place, sku) DO UPDATE SET quantity = stock.quantity + excluded.quantity
"""

database = psycopg.connect(os.environ["BUNDLEHUB_DATABASE_URL"], autocommit=True)
rows, last_tag = [], 0


def receive(channel, method, properties, body):
    global last_tag
    if not rows:
        connection.ioloop.call_later(0.05, lambda: store(channel))
    rows.append(json.loads(body) | {"place": method.routing_key.rpartition(".")[2]})
    last_tag = method.delivery_tag
    if len(rows) == BATCH:
        store(channel)


def store(channel):
    if rows:
        database.execute(APPLY, [json.dumps(rows)], prepare=True)
        channel.basic_ack(last_tag, multiple=True)
        rows.clear()


def consume(channel):
    channel.basic_qos(prefetch_count=2 * BATCH)
    for queue in sys.argv[2:]:
        channel.basic_consume(queue, receive)


parameters = pika.URLParameters(os.environ["BUNDLEHUB_BROKER_URL"])
connection = pika.SelectConnection(parameters, lambda opened: opened.channel(on_open_callback=consume))
connection.ioloop.start()
