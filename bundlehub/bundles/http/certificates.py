"""Makes either SSL_CERT_FILE or REQUESTS_CA_BUNDLE enough to trust a private certificate authority.

OpenSSL, which git and most of our requests use, reads only the first variable. The `requests` library under
PyGithub reads only the second. Each is given the other's certificates in addition to its own.
"""

import hashlib
import os
import ssl
from functools import cache
from pathlib import Path
from uuid import uuid4

from urllib3.util import create_urllib3_context

from ...errors import SettingsError


def certificate_variables() -> tuple[str, str]:
    return os.getenv("SSL_CERT_FILE", ""), os.getenv("REQUESTS_CA_BUNDLE", "")


def context_for_urllib3() -> ssl.SSLContext | None:
    """A TLS context that also trusts REQUESTS_CA_BUNDLE, or None if urllib3's default will do."""
    ours, extra = certificate_variables()
    if extra == ours or not os.path.exists(extra):
        return None
    context = create_urllib3_context()
    context.load_default_certs()
    try:
        context.load_verify_locations(*((None, extra) if os.path.isdir(extra) else (extra, None)))
    except OSError:
        raise SettingsError(f"REQUESTS_CA_BUNDLE: cannot read PEM certificates from {extra}") from None
    return context


def verify_for_requests(folder: Path) -> str | bool:
    """The `verify` option that makes `requests` also trust SSL_CERT_FILE.

    The option names a single file, so the two lists of certificates are joined in a file in `folder`.
    """
    from requests.utils import DEFAULT_CA_BUNDLE_PATH  # Only callers of GitHub's API load `requests`.

    extra, ours = certificate_variables()
    ours = ours or os.getenv("CURL_CA_BUNDLE") or DEFAULT_CA_BUNDLE_PATH
    if extra == ours or not (os.path.isfile(extra) and os.path.isfile(ours)):
        return True
    name, certificates = _joined(ours, extra)
    if not (path := folder / name).exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = folder / f"{uuid4().hex}.tmp"  # Another process must never read half a file.
        draft.write_bytes(certificates)
        draft.replace(path)
    return str(path)


@cache
def _joined(*files: str) -> tuple[str, bytes]:
    certificates = b"\n".join(Path(file).read_bytes() for file in files)
    return f"certificates-{hashlib.sha256(certificates).hexdigest()[:16]}.pem", certificates
