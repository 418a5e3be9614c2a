import psycopg
import pytest

from bundlehub.clock import now
from bundlehub.models.bundles import identity
from bundlehub.models.bundles.bundle import Alias
from bundlehub.models.bundles.runs import Run
from bundlehub.models.database import transaction
from bundlehub.models.rows import insert_rows
from bundlehub.settings import get_settings
from bundlehub.web import create_app
from tests.support import servers
from tests.support.servers import only_on_servers
from tests.web.samples import OPERATOR, change, store

PATHS = (
    *("/", "/trending", "/newest", "/updated", "/feed.atom", "/api/bundles", "/api/bundles?owner=secret"),
    *("/search?q=vault", "/search?q=bundle", "/api/bundles?q=vault", "/owners/acme", "/owners/secret"),
    *("/bundles/secret/VaultBundle", "/bundles/secret/vault-bundle", "/bundles/old/Name"),
    *("/bundles/-/srv/git/VaultBundle", "/api/bundles/acme/VaultBundle", "/badges/acme/VaultBundle.svg"),
    *(
        "/search?q=valut",
        "/search?q=vault+menu",
        "/search?q=vault+secret&symfony=7.4",
        "/bundles/acme/MenuBundle",
    ),
    "/add/progress/stages?repository=secret/vaultbundle",
    "/add/progress?repository=secret/vaultbundle",
    "/add/progress?repository=secret/vaultbundle&since=9999999999",
)


def test_private_and_local_bundles_change_nothing_that_a_visitor_gets(client):
    def everything():
        responses = map(client.get, PATHS)
        return [(each.status, each.text, sorted(each.headers)) for each in responses]

    store("acme/MenuBundle")
    client.get("/add")  # It sets the forms' cookie.
    before = everything()
    for name in ("acme/VaultBundle", "/srv/git/VaultBundle", "secret/VaultBundle"):
        change(bundle := store(name, public=False), trend=5)
    insert_rows(Alias, [{"key": "github:old/name", "name": "old/Name", "bundle": bundle.id}])
    assert everything() == before

    assert client.get("/api/bundles", auth=OPERATOR).json["total"] == 4
    for path in ("/bundles/secret/VaultBundle", "/bundles/-/srv/git/VaultBundle", "/owners/secret"):
        response = client.get(path, auth=OPERATOR)
        assert "VaultBundle" in response.text and response.headers["Cache-Control"] == "private, no-store"
    assert client.get("/badges/acme/VaultBundle.svg", auth=OPERATOR).status_code == 404


def test_a_removed_bundle_has_no_page(client):
    identity.remove(store("acme/MenuBundle"))
    assert client.get("/bundles/acme/MenuBundle", auth=OPERATOR).status_code == 404


def test_errors_and_extras_of_a_public_bundle_are_for_the_operator(client):
    store("acme/MenuBundle", extras={"audit": "internal finding"})
    with transaction():
        Run.update(problem="internal fault", last_error="internal fault", last_error_at=now()).execute()
    for path in ("/bundles/", "/api/bundles/", "/add/progress?repository="):
        assert "internal" not in client.get(f"{path}acme/MenuBundle").text
        assert "internal fault" in client.get(f"{path}acme/MenuBundle", auth=OPERATOR).text


def test_operations_need_the_password_and_are_off_without_one(client, configure):
    for path in ("/operations", "/operations/stock/a/b"):
        for auth in (None, ("operator", "wröng"), ("operator", "")):
            response = client.get(path, auth=auth)
            assert response.status_code == 401 and response.www_authenticate.type == "basic"
    configure(web_operator_password="")
    assert client.get("/operations", auth=("operator", "")).status_code == 404


def test_guessing_the_password_shuts_out_that_client_alone(client):
    store("acme/VaultBundle", public=False)

    def total(auth, address):
        return client.get("/api/bundles", auth=auth, environ_base={"REMOTE_ADDR": address}).json["total"]

    for n in range(10):
        total(("operator", f"wrong {n}"), f"2001:db8::{n}")
    assert (total(OPERATOR, "2001:db8::ff"), total(OPERATOR, "2001:db8:1::1")) == (0, 1)


@pytest.mark.parametrize(("proxies", "seen"), [(0, 0), (1, 1)])
def test_forwarded_addresses_count_only_behind_a_proxy(client, configure, proxies, seen):
    configure(web_proxies=proxies)
    client = create_app().test_client()
    store("acme/VaultBundle", public=False)
    for n in range(10):
        client.get(
            "/", auth=("operator", f"wrong {n}"), headers={"X-Forwarded-For": f"192.0.2.{n}, 192.0.2.100"}
        )

    def total(address):
        return client.get("/api/bundles", auth=OPERATOR, headers={"X-Forwarded-For": address}).json["total"]

    assert (total("192.0.2.100"), total("192.0.2.200")) == (0, seen)


def test_a_host_application_decides_who_is_the_operator(client):
    store("acme/VaultBundle", public=False)
    hosted = create_app(is_operator=lambda request: request.remote_user == "admin").test_client()
    assert hosted.get("/api/bundles", environ_base={"REMOTE_USER": "admin"}).json["total"] == 1
    assert hosted.get("/api/bundles", auth=OPERATOR).json["total"] == 0
    assert hosted.get("/operations").status_code == 403


def test_only_our_own_host_names_are_answered(client, configure):
    def statuses():
        hosts = ("localhost:8000", "127.0.0.1", "[::1]:8000", "bundles.example", "127.0.0.1.other.example")
        return [client.get("/", headers={"Host": host}).status_code for host in hosts]

    assert statuses() == [200, 200, 200, 400, 400]
    configure(web_hosts="Bundles.example")
    assert statuses() == [200, 200, 200, 200, 400]


def test_a_post_from_elsewhere_or_of_a_bad_reference_adds_nothing(client, tmp_path):
    def post(headers=None, **form):
        return client.post(
            "/add", data={"repository": "acme/MenuBundle", **form}, headers=headers
        ).status_code

    assert post(token="") == 403
    client.get("/add")
    token = client.get_cookie("bundlehub_token").value
    assert post(token="another") == 403
    for headers in ({"Sec-Fetch-Site": "same-site"}, {"Origin": "https://other.example"}, {"Origin": "null"}):
        assert post(headers, token=token) == 403
    for text in (
        str(tmp_path),
        f"file://{tmp_path}",
        "https://other.example/a/b",
        "git@other.example:a/b",
        "",
    ):
        assert post({"Origin": "http://localhost"}, token=token, repository=text) == 400
    assert post(token=token, repository="x" * 20_000) == 413
    assert not Alias.select().count()


@only_on_servers
def test_a_database_outage_is_a_503_and_then_over(client):
    name = get_settings().database_url.rpartition("/")[2]
    store("acme/MenuBundle")
    with psycopg.connect(servers.DATABASE_URL, autocommit=True) as admin:

        def hang_up():
            admin.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
            )

        hang_up()
        assert client.get("/").status_code == 200
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        hang_up()
        for path in ("/", "/api/bundles"):
            response = client.get(path)
            assert response.status_code == 503 and name not in response.text
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert "MenuBundle" in client.get("/").text
