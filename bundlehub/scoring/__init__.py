"""The score of a bundle: plain facts go in, and points with their reasons come out."""

from . import rules  # noqa: F401 - This registers the built-in rules, before any of a user's.
