"""Upgrade plans, with real Composer as the judge. `python -m tests.plans --help` has the long checks."""
