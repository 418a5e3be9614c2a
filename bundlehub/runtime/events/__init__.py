"""Hands the events that models/events.py has recorded to their subscribers. See docs/events.md."""
