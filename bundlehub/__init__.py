"""Dramatiq actors that keep a Symfony bundle index and stock per location fresh."""
