"""What can go wrong. An error's class says whether to retry; its text says what to do."""

from datetime import UTC, datetime, timedelta


class BundlehubError(Exception):
    """The base of every error that we expect, and so report in one line."""


class Lasting(BundlehubError):
    """Trying again would end the same way, so the work is set aside at once."""


class Passing(BundlehubError):
    """A fault that may clear by itself, so the work is tried again with back-off."""


class Postponed(BundlehubError):
    """The work cannot be tried yet. It waits, for as long as it takes, and uses up no retry."""

    def __init__(self, message: str, until: datetime | None = None) -> None:
        super().__init__(message)
        self.until = until


class SettingsError(Lasting):
    """The settings, or the stages and sources that they load, are wrong."""


class BadInput(Lasting):
    """A file, message or argument cannot be read."""


class BadReference(BadInput):
    """The text names no repository, or one that may not be fetched."""


class LimitExceeded(Lasting):
    """The input is larger than a stated limit."""


class RepositoryNotFound(Lasting):
    """The host says that there is no such repository, which it may also say of one that it hides from us."""


class EmptyRepository(Lasting):
    """The repository has no commit on a default branch."""


class NotABundle(Lasting):
    """The repository was read, and holds no bundle."""


class IndexingFailed(Lasting):
    """The bundle that somebody was waiting for could not be indexed."""


class BadToken(Lasting):
    """A service refused our credentials."""


class Unavailable(Passing):
    """A server, or this machine's disk, failed or gave an answer that makes no sense."""


class TimedOut(Passing, TimeoutError):
    """The work was not finished in the time that its caller would wait. It stays queued."""


class MissingRule(Passing):
    """The score has a rule whose module this process has not loaded. Another worker may have."""


class AccessDenied(Unavailable):
    """A host will not let us in. That proves nothing about the repository, and is often over soon."""


class QuotaSpent(Postponed):
    """A service's rate limit is used up until `until`."""


class Throttled(QuotaSpent):
    """A service asks us to leave it alone: until a `stated` time, or else for a minute at least."""

    def __init__(self, message: str, until: datetime | None = None) -> None:
        super().__init__(message, until or datetime.now(UTC) + timedelta(minutes=1))
        self.stated = until is not None


class DatabaseUnavailable(Postponed):
    """The database cannot be reached or cannot write."""
