import compileall
import os
from itertools import zip_longest

import pytest
from hypothesis import settings as hypothesis_settings

import bundlehub
from bundlehub.models.database import close_database
from bundlehub.settings import get_settings
from tests.support import servers
from tests.support.gitserver import GitServer
from tests.support.hub import Hub
from tests.support.world import World

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
# Actors are declared when a test module imports them, which is before any fixture runs.
os.environ["BUNDLEHUB_SEARCH_MODEL"] = "none"

# These test rules that are the same on any broker and database, so only CI repeats them on the servers.
SERVERS_MATTER_LITTLE = (
    *(
        f"tests/bundles/pipeline/test_{name}"
        for name in ("identity", "night", "private", "refusals", "stages")
    ),
    *("tests/bundles/discovery/", "tests/cli/", "tests/web/", "tests/faults/test_limits"),
    *(f"tests/stock/queues/test_{name}" for name in ("adapters", "commands", "erp", "handlers", "layout")),
)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes over 15 seconds, mostly in waiting, and so starts first")
    config.addinivalue_line("markers", "long: takes minutes, and runs only with `-m long`")
    config.addinivalue_line("markers", "thorough: left out of the default run, and run by CI")
    config.addinivalue_line("markers", "rabbitmq: has an installation on RabbitMQ; set automatically")
    config.option.markexpr = config.option.markexpr or "not long and not thorough"
    config.option.maxschedchunk = 1  # So that xdist queues no row of tests behind a slow one.


def pytest_itemcollected(item):
    if "hub" in item.fixturenames and item.callspec.params["database"] == "servers":
        item.add_marker("rabbitmq")
    if _is_a_second_run_on_the_servers(item) and item.nodeid.startswith(SERVERS_MATTER_LITTLE):
        item.add_marker("thorough")


def _is_a_second_run_on_the_servers(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("database") == "servers" and servers.only_on_servers.mark not in item.own_markers


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    # Each xdist worker holds two tests at a time, so a quick one goes between every two slow ones.
    slow = [item for item in items if item.get_closest_marker("slow")]
    quick = [item for item in items if not item.get_closest_marker("slow")]
    items[:] = [item for pair in zip_longest(slow, quick) for item in pair if item]


def pytest_sessionstart():
    # Where PYTHONDONTWRITEBYTECODE is set, each of some thousand processes would compile the package anew.
    compileall.compile_dir(bundlehub.__path__[0], quiet=2)


@pytest.fixture(autouse=True)
def configure(tmp_path, monkeypatch):
    """Give each test settings of its own. Call it to set more: `configure(limits_tags=5)`."""

    def apply(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"BUNDLEHUB_{name.upper()}", str(value))
        get_settings.cache_clear()

    for name in list(os.environ):
        if name == "GITHUB_TOKEN" or (name.startswith("BUNDLEHUB_") and "_TEST_" not in name):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    apply(home=tmp_path / "home", search_model="none")
    yield apply
    close_database()
    get_settings.cache_clear()


@pytest.fixture(params=["embedded", "servers"])
def database(request, configure):
    """An empty database for this process's models: SQLite, then PostgreSQL."""
    if request.param == "embedded":
        yield request.param
        return
    servers.require_servers()
    with servers.new_database() as url:
        configure(database_url=url)
        yield request.param
        close_database()


@pytest.fixture
def hub(database, configure, tmp_path):
    """A whole installation: with no server, then with RabbitMQ and PostgreSQL."""
    hub = Hub(tmp_path, servers.unique_name(), on_servers=database == "servers")
    configure(namespace=hub.namespace)
    if hub.on_servers:
        configure(broker_url=servers.BROKER_URL, exchange=hub.namespace)
    yield hub
    hub.close()
    if hub.on_servers:
        servers.delete_queues(hub.queues, hub.exchanges)


@pytest.fixture
def world(configure, tmp_path):
    """GitHub and Packagist on loopback. There is no token until `configure(github_token=world.token)`."""
    (tmp_path / "remote").mkdir()
    with GitServer(tmp_path / "remote") as git:
        world = World(git)
        configure(**world.settings)
        yield world


@pytest.fixture
def served(hub, world):
    """An installation whose commands get their work done: by themselves if embedded, else by a worker."""
    if hub.on_servers:
        hub.worker()
    return hub
