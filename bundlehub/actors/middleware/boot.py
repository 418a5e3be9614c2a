"""Loads the user's modules when a worker starts, and refuses to start a worker that is set up wrongly."""

import importlib
import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout

import dramatiq
from dramatiq.middleware import MiddlewareError

from ...errors import SettingsError
from ...redaction import explain, redact_record
from ...settings import config_path, get_settings
from ..base import check_broker

#: Each raises SettingsError if a worker could not do its work.
boot_checks: list[Callable[[], object]] = []


def import_user_module(name: str) -> object:
    """Import a module that the settings name. It may lie beside the settings file."""
    if (folder := str(config_path().parent)) not in sys.path:
        sys.path.append(folder)
    with redirect_stdout(sys.stderr):  # A command's stdout is for its result.
        return importlib.import_module(name)


def import_modules() -> None:
    for name in get_settings().modules:
        try:
            import_user_module(name)
        except Exception as error:
            raise SettingsError(f"modules: cannot import {name}: {explain(error)}") from None


def prepare() -> None:
    import_modules()
    for check in boot_checks:
        check()


class Boot(dramatiq.Middleware):
    def before_worker_boot(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        for name in ("bundlehub", "dramatiq.worker.WorkerThread"):
            logging.getLogger(name).addFilter(redact_record)
        try:
            prepare()
            check_broker(broker)
        except SettingsError as error:
            # Dramatiq logs any other error and carries on.
            raise MiddlewareError(str(error)) from None
