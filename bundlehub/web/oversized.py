"""Lets the site answer a request that is too large for waitress, whose own answer is a line of text."""

from collections.abc import Iterable
from typing import Any

from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer
from waitress.task import ErrorTask, Task, WSGITask


def let_the_site_refuse(sockets: Iterable[object]) -> None:
    for each in sockets:
        if isinstance(each, BaseWSGIServer):
            each.channel_class = _Channel


def _refusal(channel: Any, request: Any) -> Task:
    # A route might accept a body of just the limit's size, and would then find it empty.
    if request.error.code != 413 or request.content_length <= channel.adj.max_request_body_size:
        return ErrorTask(channel, request)
    # The site refuses it by its Content-Length. The body stays unread, so the connection cannot be reused.
    request.headers["CONNECTION"] = "close"
    return WSGITask(channel, request)


class _Channel(HTTPChannel):
    error_task_class: Any = staticmethod(_refusal)
