"""The actors. `dramatiq bundlehub.actors` runs them all; importing them connects to nothing."""

from .wiring import broker

__all__ = ["broker"]
