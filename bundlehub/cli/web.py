"""`web`."""

import logging
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import click

from ..errors import SettingsError
from .output import log_to_stderr, note

THREADS = 8

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free one."
)


@click.command("web")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@port_option
def web_command(host: str, port: int) -> None:
    """On the embedded broker it is also the worker."""
    serve = listen(host, port)

    from ..actors import app
    from ..brokers import capabilities

    log_to_stderr(logging.INFO)
    with ExitStack() as stack:
        if capabilities(app.broker).runs_local_workers:
            stack.enter_context(app.local_worker(grace_seconds=5))
        serve()


def listen(host: str, port: int) -> Callable[[], None]:
    """Take the port, and return the function that serves the site there until SIGINT or SIGTERM."""
    try:
        from waitress.server import create_server

        from ..web import create_app
        from ..web.oversized import let_the_site_refuse
    except ModuleNotFoundError:
        raise SettingsError("the site needs the extra: install bundlehub[web]") from None
    site = create_app()
    sockets: dict[int, Any] = {}
    try:
        server = create_server(
            site,
            map=sockets,
            host=host,
            port=port,
            threads=THREADS,
            ident="bundlehub",
            max_request_body_size=site.config["LARGEST_BODY"],
            max_request_header_size=32 * 1024,
            channel_timeout=30,
            connection_limit=500,
            asyncore_use_poll=True,
            clear_untrusted_proxy_headers=False,  # The application reads them only as web.proxies allows.
        )
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot listen on {host}:{port}: {error}; choose another with --port") from None
    let_the_site_refuse(sockets.values())
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request has to wait.

    def serve() -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # For a host name with several addresses, waitress makes a server that has no effective_port.
        bound = getattr(server, "effective_port", port)
        with suppress(KeyboardInterrupt):
            note(f"serving on http://{f'[{host}]' if ':' in host else host}:{bound}/ (Ctrl-C ends it)")
            server.run()

    return serve
