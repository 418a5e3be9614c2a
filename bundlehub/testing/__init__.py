"""Helps to test your own stages, rules, handlers and subscribers. docs/testing.md shows how."""

from .installation import Sandbox, sandbox
from .samples import sample_bundle

__all__ = ["Sandbox", "sample_bundle", "sandbox"]
