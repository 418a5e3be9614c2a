"""Finds bundles by the words that a person types."""
