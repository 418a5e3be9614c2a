"""The errors of the git package. Only `StaleRefs` needs handling outside it."""

import re

from ...errors import AccessDenied, LimitExceeded, Passing, RepositoryNotFound, Throttled, Unavailable
from ...redaction import printable, redact

THROTTLING = re.compile(r"(?i)rate limit|too many requests|abuse detection|temporarily limiting")

_MISSING = re.compile(
    r"(?i)repository not (found|exported)|no such repository|not appear to be a git repository"
    r"|could not be found|repository does not exist|cannot find repository"
)
_DENIED = re.compile(r"(?i)denied|host key verification failed|SAML|allow list|unauthorized")


class StaleRefs(Passing):
    """The repository changed, and no longer has what was asked for. Start again from `fetch`."""

    def __init__(self, message: str = "the repository changed while it was being read") -> None:
        super().__init__(message)


class Garbled(Unavailable):
    """The server answered, but with an error or with something that is not git's protocol."""


class Refused(Garbled):
    """The server understood the request, but will not send what was asked for."""


class Damaged(Unavailable):
    """A file in the cache is corrupt."""


class TooLarge(LimitExceeded):
    """One object is too large to read. The rest of the repository may be fine."""

    def __init__(self, what: str, limit: float) -> None:
        super().__init__(f"{what} is larger than {limit:g} MB; raise limits.file_mb to read it")


def complaint(words: str) -> Exception:
    """Turn a server's error message into the matching exception."""
    words = printable(redact(words))[:300]
    kinds = ((_MISSING, RepositoryNotFound), (THROTTLING, Throttled), (_DENIED, AccessDenied))
    kind = next((kind for pattern, kind in kinds if pattern.search(words)), Refused)
    return kind(f"the server says: {words}")
