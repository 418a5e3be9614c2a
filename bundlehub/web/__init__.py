"""The site, as a WSGI application. It needs the extra: `bundlehub[web]`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .app import create_app
else:

    def __getattr__(name: str) -> object:
        """Import Flask on first use, so that the child process which renders READMEs starts without it."""
        if name != "create_app":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .app import create_app

        return create_app


__all__ = ["create_app"]
