"""`bare_pika COUNT QUEUE…` acknowledges that many messages, stores nothing, and prints when it ended."""

import os
import sys
import time

import pika

count, queues = int(sys.argv[1]), sys.argv[2:]


def receive(channel, method, properties, body):
    if method.delivery_tag % 1000 == 0 or method.delivery_tag == count:
        channel.basic_ack(method.delivery_tag, multiple=True)
    if method.delivery_tag == count:
        print(f"ended at {time.time()}", flush=True)


def consume(channel):
    channel.basic_qos(prefetch_count=2000)
    for queue in queues:
        channel.basic_consume(queue, receive)


parameters = pika.URLParameters(os.environ["BUNDLEHUB_BROKER_URL"])
pika.SelectConnection(parameters, lambda opened: opened.channel(on_open_callback=consume)).ioloop.start()
