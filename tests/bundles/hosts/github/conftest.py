from contextlib import nullcontext

import pytest

from bundlehub.bundles.hosts.github.client import GitHubClient
from bundlehub.errors import QuotaSpent
from bundlehub.settings import get_settings
from tests.support.github import TOKEN, FakeGitHub
from tests.support.http import serve


class ListLedger:
    def __init__(self):
        self.spent, self.recorded, self.blocked = [], [], {}

    def without_token(self):
        self.stranger = ListLedger()
        return self.stranger

    def request(self, resource):
        if resource in self.blocked:
            raise QuotaSpent("blocked", self.blocked[resource])
        self.spent.append(resource)
        return nullcontext()

    def record(self, resource, limit, remaining, reset_at):
        self.recorded.append((resource, limit, remaining, reset_at))

    def block(self, resource, until):
        self.blocked[resource] = until


@pytest.fixture
def fake(configure, tmp_path):
    app = FakeGitHub(tmp_path / "repositories")
    with serve(app) as url:
        configure(github_url=url, github_token=TOKEN)
        yield app
        app.hanging = False


@pytest.fixture
def ledger():
    return ListLedger()


@pytest.fixture
def github(fake, ledger):
    class Current:
        """Follows the settings as a test changes them."""

        def __getattr__(self, name):
            return getattr(GitHubClient(get_settings(), ledger), name)

    return Current()
