"""Carries out an operator's form once, however often it is sent, and shows the outcome once.

A double click sends a form twice, and the browser shows only the second reply. So the outcome is kept in the
database, where the second request finds it, whichever process serves it.
"""

import hashlib
import secrets
import time
from collections.abc import Callable
from typing import NamedTuple

from flask import after_this_request, redirect, request
from werkzeug import Response

from ...models import visits
from ...models.leases import Lease
from .. import forms
from ..wording import count

COOKIE = "bundlehub_notice"
SECONDS = 60  # How long a repeated form waits for the first, and how long the outcome is kept.


class Notice(NamedTuple):
    tone: str  # The class that colours it: good, fair or poor.
    text: str


def counted(number: int, outcome: str) -> Notice:
    if not number:
        return Notice("fair", f"Nothing was {outcome}: those messages are no longer here.")
    return Notice("good", f"{count(number, 'message')} {outcome}.")


def form_id() -> str:
    """For a form's hidden field. It tells a double click from the same choice on a newly loaded page."""
    return secrets.token_hex(8)


def carry_out(action: Callable[[], Notice], then: str) -> Response:
    """Run the action unless this very form has run it, and lead to the page `then`, with its notice."""
    sent = (request.full_path, request.form.get("form_id") or form_id(), list(request.form.lists()))
    key = hashlib.sha256(ascii(sent).encode()).hexdigest()[:32]
    while not Lease.take(f"form {key}", SECONDS):
        time.sleep(0.05)
    try:
        if visits.recall(f"notice {key}") is None:
            visits.remember(f"notice {key}", " ".join(action()), SECONDS)
    finally:
        Lease.release(f"form {key}")
    response = redirect(then, 303)
    forms.set_cookie(response, COOKIE, key, SECONDS)
    return response


def take_notice() -> Notice | None:
    """The outcome of the form that led to this page. A reload does not bring it back."""
    if not (key := request.cookies.get(COOKIE)):
        return None

    @after_this_request
    def forget(response: Response) -> Response:
        forms.set_cookie(response, COOKIE, "", 0)
        return response

    kept = visits.recall(f"notice {key}")
    return Notice(*kept.split(" ", 1)) if kept else None
