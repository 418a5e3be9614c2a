"""Loaded into the worker that is recorded. It stops each chosen message at its point, until the kill."""

import re
import socket
import threading
import traceback
from pathlib import Path

import dramatiq
import mine

from bundlehub.actors import broker
from bundlehub.models.bundles.bundle import Bundle

AT_STAGE = {"Urgent": "contents", "Bulk": "history", "Piped": "metadata"}
AT_NOTE = ("stage UrgentAtStage", "stage BulkAtStage", "order begun", "event ")


def hold(name):
    if Path("hold").exists():
        Path(f"held-{name}").touch()
        threading.Event().wait()


class Holding(dramatiq.Middleware):
    def before_process_message(self, broker, message):
        if stage := message.options.get("stage"):
            name = Bundle.get_by_id(message.args[0]).name[5:-6]
            if AT_STAGE.get(name) == stage:
                hold(name)

    def after_process_message(self, broker, message, **outcome):
        if "pick-unacked" in str(message.args):
            hold("unacked")


def note(*words, write=mine.note):
    write(*words)
    if " ".join(words).startswith(AT_NOTE):
        hold("event" if words[0] == "event" else words[1])


def without_folders(*arguments, original=traceback.format_exc, **options):
    return re.sub(r'File "[^"]*/', 'File "', original(*arguments, **options))


broker.add_middleware(Holding())
mine.note, traceback.format_exc, socket.gethostname = note, without_folders, lambda: "worker-1"
