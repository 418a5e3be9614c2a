"""Lets a user's `async def` stand wherever a function does."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from dramatiq.asyncio import async_to_sync, get_event_loop_thread

WAKE_SECONDS = 0.1


def synchronous(function: Callable[..., Any]) -> Callable[..., Any]:
    """A coroutine runs on the loop of Dramatiq's AsyncIO middleware, or without that on a loop of its own."""
    if not inspect.iscoroutinefunction(function):
        return function

    @wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if get_event_loop_thread():
            return async_to_sync(function)(*args, **kwargs)
        return asyncio.run(_waking_often(function(*args, **kwargs)))

    return run


async def _waking_often(work: Awaitable[Any]) -> Any:
    """A time limit can interrupt a thread only while it runs Python code, so the loop must not sleep long."""
    task = asyncio.ensure_future(work)
    while not task.done():
        await asyncio.wait([task], timeout=WAKE_SECONDS)
    return task.result()
