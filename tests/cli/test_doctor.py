import json
import socket

import pytest
from click.testing import CliRunner

from bundlehub.cli import main
from bundlehub.models.engines import open_engine
from bundlehub.settings import get_settings
from tests.support import servers
from tests.support.forges import serve_forge
from tests.support.posts import FakeFeed, FakeMastodon, FakeSearxng, FakeX


@pytest.fixture
def services(world, tmp_path, configure, monkeypatch):
    apps = {"mastodon": FakeMastodon(), "x": FakeX(), "searxng": FakeSearxng(), "feed": FakeFeed()}
    for name, app in apps.items():
        world.git.mount(f"/{name}", app)
    configure(**{f"sources_{name}_url": f"{world.git.url}/{name}" for name in ("mastodon", "x", "searxng")})
    configure(
        sources_x_token=apps["x"].token, sources_feeds=f"{world.git.url}/feed/rss", github_token=world.token
    )
    with serve_forge("gitlab", tmp_path / "forge", configure, monkeypatch) as forge:
        forge.add("platform/a")
        configure(sources_organisations=f"{forge.git.url}/platform")
        yield {**apps, "forge": forge, "github": world.github, "packagist": world.packagist}


def doctor(status):
    done = CliRunner().invoke(main, ["doctor", "--json"], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout)


def test_each_service_gets_one_request_and_nothing_is_written(hub, services):
    results = doctor(0)

    assert len(results) == 13
    sent = {name: [request.method for request in app.requests] for name, app in services.items()}
    assert sent == dict.fromkeys(services, ["GET"]) | {"forge": ["GET", "GET"]}
    assert not get_settings().home.exists()
    if hub.on_servers:
        with open_engine(get_settings()) as database:
            assert database.get_tables() == []


def test_each_fault_says_what_to_change(services, world, configure):
    servers.require_servers()
    services["github"].tokens.clear()
    services["forge"].scoped = False
    services["searxng"].limiter = True
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"me:hunter22@127.0.0.1:{closed.getsockname()[1]}"
        configure(database_url=f"postgresql://{nowhere}/a", broker_url=f"amqp://{nowhere}/")
        configure(packagist_url=f"{world.git.url}/feed")
        failed = {each["service"]: each["detail"] for each in doctor(1) if not each["ok"]}

    host = services["forge"].git.host
    hints = {"database": "database_url", "broker": "broker_url", "GitHub's API": "GITHUB_TOKEN"}
    hints |= {"source searxng": "limiter", "Packagist": "its address", f"the API of {host}": "read_api"}
    hints[f"organisation http://{host}/platform"] = "FORGE_TOKEN"
    assert {name: hints.get(name, "?") in detail for name, detail in failed.items()} == dict.fromkeys(
        hints, True
    )
    assert "hunter22" not in str(failed)
