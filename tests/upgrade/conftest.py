import pytest

from tests.support.composer_repository import ComposerRepository
from tests.support.http import serve


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch, tmp_path):
    monkeypatch.delenv("COMPOSER_AUTH", raising=False)
    monkeypatch.setenv("COMPOSER_HOME", str(tmp_path / "composer"))


@pytest.fixture
def repository(configure):
    repository = ComposerRepository()
    with serve(repository) as repository.url:
        configure(packagist_url=repository.url)
        yield repository


@pytest.fixture
def locked(repository):
    """Symfony 6.4, and a bundle whose next major is for Symfony 7."""
    repository.publish("symfony/config", "v7.4.0")
    bundle = {"type": "symfony-bundle", "require": {"symfony/config": "^6.4"}}
    entries = [repository.publish("a/b", "1.0.0", **bundle), repository.publish("symfony/config", "v6.4.0")]
    repository.publish("a/b", "2.0.0", type="symfony-bundle", require={"symfony/config": "^7.0"})
    return entries
