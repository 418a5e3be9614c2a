"""One class and one entry in HOST_CLASSES are all that another kind of git host needs."""

import json
from pathlib import Path

import msgspec
import pytest

from bundlehub import get_bundle
from bundlehub.bundles.hosts.organisations import list_organisation
from bundlehub.bundles.hosts.registry import HOST_CLASSES
from bundlehub.bundles.hosts.rest_api import RestHost
from bundlehub.bundles.hosts.web_pages import PagePaths
from bundlehub.bundles.hosts.webhook import Push
from bundlehub.errors import SettingsError
from bundlehub.models.bundles.fetched import HostedRepository
from bundlehub.models.bundles.runs import Run
from bundlehub.operations.doctor.bundles import checks
from bundlehub.settings import get_settings
from bundlehub.web import create_app
from tests.support.gitserver import GitServer
from tests.support.http import FakeService, json_response
from tests.support.repos import make_bundle


class Shelf(msgspec.Struct):
    path: str
    likes: int


class Event(msgspec.Struct):
    clone_url: str


class Cupboard(RestHost):
    names = ("Cupboard",)
    page_paths = PagePaths(file="view", raw_file="bytes", commit="change")
    webhook_header = "X-Cupboard-Key"
    api_path = "api"
    check_address = "rooms/acme?page=1"
    token_scopes = "read"

    def repository(self, path):
        shelf = self.get_one(f"shelves/{path}", Shelf)
        return shelf and HostedRepository(
            name=shelf.path,
            stars=shelf.likes,
            description=None,
            forks=None,
            open_issues=None,
            topics=(),
            archived=False,
            fork=False,
            private=False,
        )

    def organisation(self, name):
        return (each.path for each in self.get_pages(name, lambda page: f"rooms/{name}?page={page}", Shelf))

    @classmethod
    def read_webhook(cls, request):
        request.authenticate(request.secret)
        return Push((request.json(Event).clone_url,))


class FakeCupboard(FakeService):
    def answer(self, request):
        shelf = {"path": "acme/FooBundle", "likes": 17}
        return json_response(shelf if "/shelves/" in request.path else [shelf])


@pytest.fixture
def git(tmp_path):
    (tmp_path / "cupboard").mkdir()
    with GitServer(tmp_path / "cupboard") as git:
        git.mount("/api", FakeCupboard())
        yield git


@pytest.fixture
def registered(git, configure):
    HOST_CLASSES.append(Cupboard)
    try:
        Path("bundlehub.yml").write_text(f'git_hosts: {{"http://{git.host}": {{kind: cupboard}}}}')
        configure(web_webhook_secret="open sesame")
        yield
    finally:
        HOST_CLASSES.remove(Cupboard)


def test_a_kind_that_is_not_in_the_list_is_refused(configure):
    Path("bundlehub.yml").write_text("git_hosts: {a.example: {kind: cupboard}}")
    with pytest.raises(SettingsError, match="'cupboard'; write gitlab, gitea, forgejo or git"):
        configure()
        get_settings()


def test_its_organisations_are_listed_and_doctor_checks_its_api(registered, git):
    settings = get_settings()
    found = list_organisation(f"{git.url}/acme", settings, uses_database=False)
    assert [each.name for each in found] == [f"{git.host}/acme/FooBundle"]
    assert dict(checks(settings))[f"the API of {git.host}"](settings).startswith("answers")


def test_its_bundles_get_metadata_links_and_a_webhook(registered, git):
    from dramatiq.brokers.stub import StubBroker

    from bundlehub.actors import app, clone, contents, history, metadata, score

    head = make_bundle(git.root, "acme/FooBundle").head
    url, name = f"{git.url}/acme/FooBundle", f"{git.host}/acme/FooBundle"
    with app.installed(get_settings(), StubBroker()):
        for stage in (clone, metadata, contents, history, score):
            stage(url)
        assert get_bundle(url).stars == 17

        site = create_app().test_client()
        assert f"{url}/change/{head}" in site.get(f"/bundles/{name}").text
        assert "/webhooks/cupboard" in site.get("/api/openapi.json").json["paths"]

        def push(key):
            event = json.dumps({"clone_url": f"{url}.git"})
            return site.post("/webhooks/cupboard", data=event, headers={"X-Cupboard-Key": key}).status_code

        assert (push("wrong"), Run.get().stage) == (403, None)
        assert push("open sesame") == 202
        assert Run.get().stage is not None
