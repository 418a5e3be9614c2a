"""Stock Dramatiq, with an actor for each of the QUEUES. Run as a script, it declares them."""

import os

import dramatiq
from dramatiq.brokers.rabbitmq import RabbitmqBroker

from .storing import store

dramatiq.set_broker(RabbitmqBroker(url=os.environ["BUNDLEHUB_BROKER_URL"]))

for queue in os.environ["QUEUES"].split():
    dramatiq.actor(store, actor_name=queue, queue_name=queue)
    if __name__ == "__main__":
        dramatiq.get_broker().declare_queue(queue, ensure=True)
