"""The engine for work whose order must hold: the messages of a location queue, and a subscriber's events.

Dramatiq retries a message by queueing it again, behind the others. Here a failing item is retried in place,
and the items behind it wait.

- `loop.py` runs one stream of work on a shared thread pool, one step at a time.
- `user_code.py` calls handlers, adapters and subscribers, with a time limit, a crash count and retries.
- `consumer.py` is the loop for a queue. It hands each batch to a processor from `processors.py`, and
  `journal.py` recognises the messages that the broker delivers twice.

The loop for a subscriber's events is in `runtime/events/`.
"""
