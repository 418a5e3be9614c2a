"""Stores this worker process's current problems in the database, where `status` reads them."""

import time
import uuid
from collections.abc import Mapping

from ..models.installation import Alert
from .periodic import report

RENEW_SECONDS, LAPSE_SECONDS = 5, 20


class Alerts:
    def __init__(self) -> None:
        self.process = uuid.uuid4().hex
        self.shown: dict[str, str] = {}
        self.renew_at = self.retry_at = 0.0

    def show(self, texts: Mapping[str, str]) -> None:
        """Replace this process's alerts with these texts, by subject. With no problems it makes no query."""
        wanted = {f"{subject} {self.process}": text for subject, text in texts.items()}
        moment = time.monotonic()
        if moment < self.retry_at or (wanted.keys() == self.shown.keys() and moment < self.renew_at):
            return
        self.renew_at = self.retry_at = moment + RENEW_SECONDS
        try:
            Alert.withdraw(self.shown.keys() - wanted.keys())
            if wanted:
                Alert.post(wanted, LAPSE_SECONDS)
            self.shown, self.retry_at = wanted, 0
        except Exception as error:  # The calling thread also supervises the consumers, and must go on.
            report("telling `status` what is wrong", error)
