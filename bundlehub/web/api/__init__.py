"""What programs read over HTTP. `openapi.py` describes all of it."""

from . import bundles, monitoring, openapi, stock  # noqa: F401 - Each adds its routes.
from .token import routes

__all__ = ["routes"]
