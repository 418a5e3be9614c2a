"""A plan must first explain the lock file as it is. Composer itself writes that file here."""

import json

import pytest

from bundlehub.errors import BadInput
from bundlehub.settings import get_settings
from bundlehub.upgrade import plan_upgrade
from tests.support.composer import composer, needs_composer

pytestmark = needs_composer


@pytest.fixture
def files(repository, locked, tmp_path):
    """A lock file and its composer.json, with an alias, a provider and a package that is replaced."""
    repository.publish("a/client", "dev-fix", provide={"a/implementation": "1.0"})
    needs = {"a/implementation": "^1.0", "a/client": "^1.1", "a/polyfill": "^1.0", "a/deep": "^1.0"}
    repository.publish("a/user", "1.0.0", require=needs)
    repository.publish("a/deep", "1.0.0")
    manifest = {
        "require": {
            "a/b": "^1.0",
            "a/user": "^1.0",
            "a/client": "dev-fix as 1.2.0",
            "symfony/config": "^6.4",
        },
        "replace": {"a/polyfill": "*"},
        "repositories": [{"type": "composer", "url": repository.url}],
    }
    (tmp_path / "composer.json").write_text(json.dumps(manifest))
    assert composer(tmp_path, "update", "--no-install", "--no-audit").returncode == 0
    return json.loads((tmp_path / "composer.lock").read_text()), manifest


def plan(lock, manifest, **options):
    return plan_upgrade(
        json.dumps(lock).encode(), json.dumps(manifest).encode(), "7.4", get_settings(), **options
    )


def doubts(*files, **options):
    return {row.package: row.reason for row in plan(*files, **options).rows if row.verdict == "unknown"}


def test_what_a_current_lock_file_leaves_unexplained_is_unknown(files, repository):
    lock, manifest = files
    assert plan(*files).complete and not any("not written" in note for note in plan(*files).notes)

    surplus = {**lock, "packages-dev": [repository.publish("a/surplus", "1.0.0")]}
    assert "nothing that was read requires it" in doubts(surplus, manifest)["a/surplus"]
    holed = {**lock, "packages": [each for each in lock["packages"] if each["name"] != "a/deep"]}
    assert "it needs a/deep ^1.0, which nothing" in doubts(holed, manifest)["a/user"]
    repository.publish("a/b", "1.0.0")
    assert "the lock file says that 1.0.0 needs symfony/config ^6.4" in doubts(*files)["a/b"]


def test_an_edit_is_noted_but_another_applications_file_is_unknown(files, repository):
    lock, manifest = files
    for name in "wxyz":
        repository.publish(f"other/{name}", "1.0.0")
    edited = plan(lock, {**manifest, "require": {**manifest["require"], "other/x": "^1.0"}})
    assert edited.complete and "it requires other/x, which the lock file lacks" in edited.notes[0]

    foreign = plan(lock, {"require": {"symfony/config": "^6.4", "other/x": "^1.0", "other/y": "^1.0"}})
    assert foreign.summary.startswith("composer.json and the lock file do not seem to belong together")
    assert not (foreign.complete or foreign.commands or plan(lock, {"name": "web"}).complete)
    with pytest.raises(BadInput, match=r"package\.json"):
        plan(lock, {"name": "web", "devDependencies": {"vite": "^5"}})


def test_without_the_folder_a_current_lock_file_shows_that_a_path_repository_is_empty(files, tmp_path):
    manifest = files[1]
    manifest["repositories"].insert(0, {"type": "path", "url": "custom/*"})
    assert list(doubts(*files)) == ["custom/*"]
    (tmp_path / "custom").mkdir()
    (tmp_path / "composer.json").write_text(json.dumps(manifest))
    assert composer(tmp_path, "update", "--no-install", "--no-audit").returncode == 0
    found = plan(json.loads((tmp_path / "composer.lock").read_text()), manifest)
    assert found.complete and "No folder was read" in found.notes[-1]


def test_a_merged_file_is_not_passed_over(files, repository, tmp_path):
    lock, manifest = files
    manifest["extra"] = {"merge-plugin": {"include": ["modules/*/composer.json"]}}
    assert plan(*files, folder=tmp_path).complete and not plan(*files).complete

    (tmp_path / "modules/shop").mkdir(parents=True)
    (tmp_path / "modules/shop/composer.json").write_text('{"require": {"a/old-bundle": "^1.0"}}')
    lock["packages"].append(repository.publish("a/old-bundle", "1.0.0", require={"symfony/config": "^6.4"}))
    assert list(doubts(*files, folder=tmp_path)) == ["composer.json", "a/old-bundle"]
