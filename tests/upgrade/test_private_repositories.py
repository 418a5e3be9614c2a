"""The repositories that `composer_repositories` names, and the credentials for them."""

import json
from base64 import b64encode

import pytest
from werkzeug.utils import redirect

from bundlehub.errors import BadInput, BadToken
from bundlehub.operations.doctor import bundles as doctor
from bundlehub.settings import get_settings
from bundlehub.upgrade import plan_upgrade
from bundlehub.upgrade.plan.goal import Deadline
from bundlehub.upgrade.repositories.downloads import Downloads
from tests.plans.judge import Judge
from tests.plans.private_repository import LAYOUTS, PrivateRepository
from tests.support.composer import needs_composer
from tests.support.http import json_response, serve

LOGIN = {"username": "ci", "password": "hunter2"}
BASIC = ("Authorization", f"Basic {b64encode(b'ci:hunter2').decode()}")


@pytest.fixture
def private(locked, configure, monkeypatch):
    """It has its own a/b, whose release for Symfony 7 is 1.5.0 where Packagist's is 2.0.0."""
    private = PrivateRepository(secret=BASIC)
    entry = private.publish("a/b", "1.0.0", type="symfony-bundle", require={"symfony/config": "^6.4"})
    private.publish("a/b", "1.5.0", type="symfony-bundle", require={"symfony/config": "^7.0"})
    locked[0] = {key: value for key, value in entry.items() if key not in ("notification-url", "source")}
    with serve(private) as private.url:
        private.host = private.url.removeprefix("http://")
        configure(composer_repositories=private.url)
        monkeypatch.setenv("COMPOSER_AUTH", json.dumps({"http-basic": {private.host: LOGIN}}))
        yield private


@pytest.fixture
def plan(private, locked):
    def make(*repositories, **options):
        repositories = repositories or [{"type": "composer", "url": private.url}]
        manifest = {"require": {"a/b": "^1.0", "symfony/config": "^6.4"}, "repositories": repositories}
        files = (json.dumps(each).encode() for each in ({"packages": locked}, manifest))
        return plan_upgrade(*files, "7.4", get_settings(), **options)

    return make


def version(plan):
    assert plan.complete, plan.summary
    return next(row.version for row in plan.rows if row.package == "a/b")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_read_and_the_password_goes_nowhere_else(plan, private, repository, layout, tmp_path):
    private.layout = layout
    assert version(plan()) == version(plan(offline=True)) == "1.5.0"
    assert not any("Authorization" in each.headers for each in repository.requests)
    assert not any(b"hunter2" in file.read_bytes() for file in (tmp_path / "home/composer").iterdir())


@needs_composer
def test_composer_agrees_that_a_package_with_only_branches_hides_packagists(
    plan, private, repository, tmp_path
):
    private.secret = None
    private.releases["a/b"].clear()
    private.publish("a/b", "dev-main")
    repositories = [{"type": "composer", "url": private.url}, {"type": "composer", "url": repository.url}]
    judge = Judge(tmp_path / "app", repository.url, [], "7.4", "8.2.0", repositories)
    assert not judge.accepts({"require": {"a/b": "*"}}) and not plan().complete


def test_the_order_is_composers(plan, private, repository):
    ours, theirs = ({"type": "composer", "url": each.url} for each in (private, repository))
    assert version(plan(theirs, ours)) == version(plan({**ours, "exclude": ["a/*"]})) == "2.0.0"
    del private.releases["a/b"]["1.5.0"]
    private.publish("a/other", "1.0.0")
    assert [(row.package, row.verdict) for row in plan().failures()] == [("a/b", "blocked")]
    assert version(plan({**ours, "canonical": False})) == "2.0.0"


def test_packagist_is_not_asked_where_a_private_repository_takes_its_place(plan, private, repository):
    private.releases["symfony/config"] = repository.releases["symfony/config"]
    assert version(plan({"type": "composer", "url": private.url}, {"packagist.org": False})) == "1.5.0"
    assert not repository.requests


def test_packagists_advisory_counts_for_a_private_package_of_that_name(plan, repository):
    repository.advise("a/b", "PKSA-1", "<2")
    assert [row.refused for row in plan().failures()] == [True]


def test_a_package_that_its_repository_has_dropped_is_unknown(plan, private, repository, locked):
    locked[0]["require"] = {"symfony/config": "*"}
    del private.releases["a/b"], repository.releases["a/b"]
    assert [(row.package, row.verdict) for row in plan().failures()] == [("a/b", "unknown")]


@pytest.mark.parametrize(
    ("section", "value", "header"),
    [
        ("bearer", "hunter2", ("Authorization", "Bearer hunter2")),
        ("gitlab-oauth", {"token": "hunter2"}, ("Authorization", "Bearer hunter2")),
        ("gitlab-token", "hunter2", ("Private-Token", "hunter2")),
        ("gitlab-token", {"username": "ci", "token": "hunter2"}, BASIC),
        ("custom-headers", ["X-Key: hunter2"], ("X-Key", "hunter2")),
    ],
)
def test_auth_json_is_read_and_its_secret_follows_no_redirect(
    plan, private, repository, monkeypatch, tmp_path, section, value, header
):
    monkeypatch.delenv("COMPOSER_AUTH")
    (tmp_path / "composer").mkdir()
    (tmp_path / "composer/auth.json").write_text(json.dumps({section: {private.host: value}}))
    private.secret = header
    assert version(plan()) == "1.5.0"
    private.script(None, redirect(f"{repository.url}/p2/a/b.json"))
    assert version(plan()) == "2.0.0"
    assert not any(header[0] in each.headers for each in repository.requests)


def test_a_login_in_the_setting_reaches_an_absolute_metadata_url_on_its_host_alone(
    plan, private, repository, configure, monkeypatch
):
    monkeypatch.delenv("COMPOSER_AUTH")
    configure(composer_repositories=f"http://ci:hunter2@{private.host}/")
    private.layout = "gitea"
    assert version(plan()) == "1.5.0"
    private.script(json_response({"metadata-url": f"{repository.url}/p2/%package%.json"}))
    assert version(plan()) == "2.0.0"
    assert not any("Authorization" in each.headers for each in repository.requests)


def test_an_https_repository_cannot_have_its_credentials_sent_unencrypted():
    files = Downloads("https://a.invalid", get_settings(), {"a.invalid": {"x-key": "1"}}, Deadline(1))
    assert [bool(files._secret_headers(f"{scheme}://a.invalid/p")) for scheme in ("https", "http")] == [1, 0]


def test_a_wrong_password_leads_the_headline_and_is_not_quoted(plan, private, monkeypatch):
    private.secret = ("Authorization", "another")
    assert plan().summary.startswith(f"The Composer repository at {private.host} refused the credentials")
    assert "hunter2" not in plan().markdown()
    for wrong in ("hunter2", '{"bearer": ["hunter2"]}', '{"bearer": {"a": "hunter2\\n"}}'):
        monkeypatch.setenv("COMPOSER_AUTH", wrong)
        with pytest.raises(BadInput, match="COMPOSER_AUTH") as raised:
            plan()
        assert "hunter2" not in str(raised.value)


def test_only_a_listed_address_that_composer_json_names_is_contacted(plan, private, configure):
    plan({"type": "composer", "url": f"{private.url}/other"})
    plan({"packagist.org": False})
    configure(composer_repositories="")
    assert not plan().complete and not private.requests


def test_a_visitor_learns_nothing_of_it_even_from_the_cache(plan, private, configure):
    before = plan(visitor=True)
    assert version(plan()) == "1.5.0"
    private.requests.clear()
    assert plan(visitor=True) == before and not private.requests
    configure(packagist_url=private.url)
    plan()
    private.requests.clear()
    assert "1.5.0" not in plan(visitor=True).markdown()
    assert [each.status for each in private.requests] == [401]


def test_doctor_accepts_satis_and_tries_each_repository(private, configure, tmp_path):
    configure(packagist_url=private.url)
    checks, name = dict(doctor.checks(get_settings())), f"Composer repository on {private.host}"
    assert "no list of packages" in checks["Packagist"](get_settings())
    assert checks[name](get_settings()) is None and not (tmp_path / "home").exists()
    private.secret = ("Authorization", "another")
    with pytest.raises(BadToken, match="refused the credentials"):
        checks[name](get_settings())
