"""Helps to test stages, rules, handlers and subscribers. See docs/operations/reference/sandbox.md."""

from .installation import Sandbox, sandbox
from .samples import sample_bundle

__all__ = ["Sandbox", "sample_bundle", "sandbox"]
