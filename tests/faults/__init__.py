"""The fault suite. `python -m tests.faults --help` says how to run it."""
