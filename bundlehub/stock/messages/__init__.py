"""Turns the body of a message into checked updates. Nothing here does I/O."""
