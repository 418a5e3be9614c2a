import gzip
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from werkzeug.utils import redirect
from werkzeug.wrappers import Response

from bundlehub.bundles.http.get import get
from bundlehub.bundles.http.transport import resume_time
from bundlehub.errors import LimitExceeded, QuotaSpent, SettingsError, Unavailable
from bundlehub.settings import get_settings
from tests.support.http import FakeService, serve


class Hello(FakeService):
    def answer(self, request):
        return Response("hello")


@pytest.fixture
def site():
    app = Hello()
    with serve(app) as app.url:
        yield app
        app.hanging = False


def with_secrets(url):
    return url.replace("://", "://reader:s3%40cret@") + "/private?key=s3cret"


def test_the_token_follows_a_redirect_only_within_the_origin(site):
    other = Hello()
    with serve(other) as elsewhere:
        site.script(redirect("/moved"), redirect(elsewhere))
        assert get("Site", site.url, get_settings(), token="abc").content().read() == b"hello"
    assert [request.headers["Authorization"] for request in site.requests] == ["Bearer abc"] * 2
    assert "Authorization" not in other.requests[0].headers


def test_a_login_in_the_url_is_sent_as_basic_authentication(site):
    get("Site", with_secrets(site.url), get_settings())
    assert site.requests[0].headers["Authorization"] == "Basic cmVhZGVyOnMzQGNyZXQ="
    assert site.requests[0].args == {"key": "s3cret"}


def test_a_redirect_to_a_file_is_refused(site, tmp_path):
    (tmp_path / "note").write_text("local")
    site.script(redirect((tmp_path / "note").as_uri()))
    with pytest.raises(Unavailable, match="no web address"):
        get("Site", site.url, get_settings())


def test_a_redirect_loop_ends(site):
    site.script(*[redirect("/again")] * 20)
    with pytest.raises(Unavailable, match="without end"):
        get("Site", site.url, get_settings())
    assert len(site.requests) == 6


@pytest.mark.parametrize(("status", "error"), [(503, Unavailable), (429, QuotaSpent), (404, SettingsError)])
def test_an_error_names_the_host_and_no_secret(site, status, error):
    site.down = status
    with pytest.raises(error, match="Site at 127.0.0.1") as caught:
        get("Site", with_secrets(site.url), get_settings()).content()
    assert "cret" not in str(caught.value)
    assert len(site.requests) == 1


def test_a_stopped_server_is_unavailable():
    with serve(Hello()) as url:
        pass
    with pytest.raises(Unavailable, match="cannot reach") as caught:
        get("Site", with_secrets(url), get_settings())
    assert "cret" not in str(caught.value)


def test_a_hanging_server_is_given_up(site, configure):
    configure(limits_network_seconds=0.1)
    site.hanging = True
    with pytest.raises(Unavailable, match="Timeout"):
        get("Site", site.url, get_settings())


def test_a_reply_that_trickles_is_given_up(site, configure):
    configure(limits_network_seconds=0.1)
    site.script(Response(time.sleep(0.01) or b"." for _ in range(1000)))
    with pytest.raises(Unavailable, match="too slow|Timeout"):
        get("Site", site.url, get_settings())


def test_half_a_reply_is_unavailable(site):
    site.script(Response(iter([b"half"]), headers={"Content-Length": "100"}))
    with pytest.raises(Unavailable):
        get("Site", site.url, get_settings())


def test_the_cap_counts_bytes_after_decompression(site):
    for size in (2**20, 2**20 + 1):
        site.script(Response(gzip.compress(b"a" * size), headers={"Content-Encoding": "gzip"}))
    assert get("Site", site.url, get_settings(), max_mb=1).content().read() == b"a" * 2**20
    with pytest.raises(LimitExceeded, match="1 MB"):
        get("Site", site.url, get_settings(), max_mb=1)


def test_the_proxy_of_the_environment_is_used(site, monkeypatch):
    proxy = Hello()
    with serve(proxy) as url:
        monkeypatch.setenv("http_proxy", url)
        monkeypatch.setenv("no_proxy", "")
        get("Site", site.url, get_settings())
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        get("Site", site.url, get_settings())
    assert (len(proxy.requests), len(site.requests)) == (1, 1)


def test_every_spelling_of_a_wait_is_understood_and_lies_ahead():
    now = datetime.now(UTC)
    then = now + timedelta(seconds=600)
    waits = dict.fromkeys(
        ("600", str(int(then.timestamp())), then.isoformat(), format_datetime(then, True)), 600
    )
    waits |= {None: 60, "soon": 60, "nan": 60, "-5": 1, "2001-01-01T00:00:00Z": 1, "9999999": 86400}
    for hint, seconds in waits.items():
        assert max(0, seconds - 2) < (resume_time(hint) - now).total_seconds() < seconds + 20, hint
