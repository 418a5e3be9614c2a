"""Celery, which here acknowledges after the commit and keeps no results."""

import os

from celery import Celery

from .storing import store

app = Celery(broker=os.environ["BUNDLEHUB_BROKER_URL"])
app.conf.update(
    task_default_queue=os.environ["QUEUES"],
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    task_ignore_result=True,
    worker_enable_remote_control=False,
)
app.task(store, name="store")
