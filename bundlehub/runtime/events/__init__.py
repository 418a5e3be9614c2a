"""Delivers recorded events to their subscribers. `models/queues/events.py` records them."""
