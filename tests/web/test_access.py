import pytest

from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.stage_results import StageResult
from bundlehub.web import create_app
from tests.support.servers import embedded_only
from tests.web.samples import OPERATOR, PASSWORD, post, store, text_of

BROWSER = {"Accept": "text/html,*/*;q=0.8"}


@pytest.fixture(autouse=True)
def private_bundle(client, configure):
    configure(web_colleague_password="for colleagues")
    store("acme/VaultBundle", public=False, extras={"audit": "internal finding"})


def sees_private(client, **request):
    return bool(client.get("/api/bundles", **request).json["total"])


def test_signing_in_leads_back_and_signing_out_ends_the_session_for_good(client):
    form = client.get("/operations/failures?q=a+b", headers=BROWSER).location
    assert 'name="next" value="/operations/failures?q=a+b"' in client.get(form).text
    response = post(client, "/sign-in", password=PASSWORD, next="/operations/failures?q=a+b")
    assert (
        response.location == "/operations/failures?q=a+b" and client.get(response.location).status_code == 200
    )
    cookie = client.get_cookie("bundlehub_session")
    assert sees_private(client) and cookie.http_only and cookie.same_site == "Lax"
    post(client, "/sign-out")
    assert not client.get_cookie("bundlehub_session")
    client.set_cookie(cookie.key, cookie.value)
    assert not sees_private(client)


@embedded_only
def test_a_new_password_ends_the_sessions_of_the_old_one(client, configure):
    post(client, "/sign-in", password=PASSWORD)
    configure(web_operator_password="another")
    assert not sees_private(client)


@embedded_only
def test_signing_in_leads_to_no_other_site_and_takes_no_post_from_one(client):
    for back in ("https://other.example", "//other.example", "/\\other.example", "/\t/other.example"):
        assert post(client, "/sign-in", password=PASSWORD, next=back).location == "/"
    assert client.post("/sign-out").status_code == 403 and sees_private(client)
    assert create_app().test_client().post("/sign-in", data={"password": PASSWORD}).status_code == 403


@embedded_only
def test_a_colleague_browses_private_bundles_and_nothing_more(client):
    post(client, "/sign-in", password="for colleagues")
    for path in ("/", "/search?q=vault", "/bundles/acme/VaultBundle", "/api/bundles/acme/VaultBundle"):
        response = client.get(path)
        assert "VaultBundle" in response.text and "internal" not in response.text
        assert response.headers["Cache-Control"] == "private, no-store"
    assert client.get("/operations/failures", headers=BROWSER).location.startswith("/sign-in")
    client.set_cookie(
        "bundlehub_session", client.get_cookie("bundlehub_session").value.replace("colleague", "operator")
    )
    assert client.get("/operations/failures").status_code == 401
    assert sees_private(client, auth=("", "for colleagues"))


@embedded_only
def test_a_host_application_decides_who_is_a_colleague(client):
    hosted = create_app(is_colleague=lambda request: bool(request.remote_user)).test_client()
    assert sees_private(hosted, environ_base={"REMOTE_USER": "somebody"})
    assert not sees_private(hosted, auth=("", "for colleagues"))


def test_one_old_password_locks_nobody_out_but_guessing_does(client):
    for _ in range(15):
        client.get("/", auth=("operator", "the old one"))
    assert post(client, "/sign-in", password=PASSWORD).status_code == 303
    guesser = create_app().test_client()
    statuses = [post(guesser, "/sign-in", password=f"guess {n}").status_code for n in range(10)]
    assert statuses == [403] * 9 + [429]
    assert "Try again in 10 minutes" in text_of(post(guesser, "/sign-in", password=PASSWORD))
    assert not sees_private(guesser, auth=OPERATOR) and sees_private(client)


@embedded_only
def test_only_the_operator_sees_a_bundles_stages_and_extras(client):
    StageResult.record(Bundle.get().id, "audit", 4, 1.25, "ValueError: <b>no</b>")

    page = client.get("/bundles/acme/VaultBundle", auth=OPERATOR).text
    assert "1.25" in page and "ValueError: &lt;b&gt;no" in page and "internal finding" in page
    post(client, "/sign-in", password="for colleagues")
    page = client.get("/bundles/acme/VaultBundle").text
    assert "VaultBundle" in page and "ValueError" not in page and "internal finding" not in page
