"""What can go wrong with git alone. Only `StaleRefs` needs handling outside this package."""

import re

from ...errors import LimitExceeded, Passing, RepositoryNotFound, Unavailable
from ...redaction import printable, redact

_MISSING = re.compile(
    r"(?i)repository not (found|exported)|no such repository|not appear to be a git repository"
    r"|could not be found|repository does not exist|(access|permission) denied"
)


class StaleRefs(Passing):
    """The repository changed, and no longer has what was asked for. Start again from `fetch`."""

    def __init__(self, message: str = "the repository changed while it was being read") -> None:
        super().__init__(message)


class Garbled(Unavailable):
    """The server answered, but with an error or with something that is not git's protocol."""


class Refused(Garbled):
    """The server speaks git, and will not send what was asked for."""


class Damaged(Unavailable):
    """A file of the cache is not as it was written."""


class TooLarge(LimitExceeded):
    """One object is too large to read. The rest of the repository may be fine."""

    def __init__(self, what: str, limit: float) -> None:
        super().__init__(f"{what} is larger than {limit:g} MB; raise limits.file_mb to read it")


def complaint(words: str) -> Exception:
    """The error that a server's own words stand for."""
    words = printable(redact(words))[:300]
    return (RepositoryNotFound if _MISSING.search(words) else Refused)(f"the server says: {words}")
