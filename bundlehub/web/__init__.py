"""The site, as a WSGI application. It needs the extra: `bundlehub[web]`."""

from .app import create_app

__all__ = ["create_app"]
