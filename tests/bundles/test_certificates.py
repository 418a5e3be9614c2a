import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from werkzeug.serving import make_server

from bundlehub.bundles.git.http import HttpChannel
from bundlehub.bundles.hosts.github.client import unrecorded_client
from bundlehub.errors import RepositoryNotFound, Unavailable
from bundlehub.settings import get_settings
from tests.support.http import json_response

VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


def self_signed(path):
    """Write a key and a certificate for 127.0.0.1 into one file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, path.stem)])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(secret + certificate.public_bytes(pem))
    return str(path)


@contextmanager
def serve_not_found(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server = make_server("127.0.0.1", 0, json_response({"message": "Not Found"}, 404), ssl_context=context)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"https://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture
def certificate(tmp_path, configure, monkeypatch):
    """The private certificate of a GitHub Enterprise Server that has no repositories."""
    for name in (*VARIABLES, "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with serve_not_found(path := self_signed(tmp_path / "private.pem")) as url:
        configure(github_url=url)
        yield path


def ask_git():
    settings = get_settings()
    with (
        pytest.raises(RepositoryNotFound),
        HttpChannel(f"{settings.github_url}/a/b", True, settings).request(None),
    ):
        pass


def ask_the_api():
    assert unrecorded_client(get_settings()).repository("a/b") is None


@pytest.mark.parametrize("ask", [ask_git, ask_the_api])
@pytest.mark.parametrize("variable", VARIABLES)
def test_either_variable_does_for_git_and_for_the_api(certificate, monkeypatch, ask, variable):
    with pytest.raises(Unavailable, match="cannot reach"):
        ask()
    monkeypatch.setenv(variable, certificate)
    ask()


@pytest.mark.parametrize("ask", [ask_git, ask_the_api])
@pytest.mark.parametrize(("right", "other"), [VARIABLES, VARIABLES[::-1]])
def test_neither_variable_hides_the_other(certificate, tmp_path, monkeypatch, ask, right, other):
    monkeypatch.setenv(other, self_signed(tmp_path / "other.pem"))
    with pytest.raises(Unavailable, match="cannot reach"):
        ask()
    monkeypatch.setenv(right, certificate)
    ask()
