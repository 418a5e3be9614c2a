"""composer.json names a repository that the lock file does not use, or no longer names one that it does."""

import json

import pytest

from bundlehub.composer.lock import read_lock
from bundlehub.settings import get_settings
from bundlehub.upgrade import plan_upgrade
from tests.support.composer import composer, needs_composer

STUCK = {"name": "a/b", "version": "1.0.0", "require": {"symfony/config": "^6.4"}}
INLINE = {"type": "package", "package": {**STUCK, "type": "metapackage"}}
OFF = {"packagist.org": False}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


@pytest.fixture
def plan(locked, folder):
    def make(repositories, root=None, **lock):
        manifest = {"require": {"a/b": "*", "symfony/config": "^6.4"}, "repositories": repositories}
        files = (json.dumps(each).encode() for each in ({"packages": locked, **lock}, manifest))
        return plan_upgrade(*files, "7.4", get_settings(), folder=folder, root=root)

    return make


def failing(plan):
    return {row.package: row.verdict for row in plan.failures()}


def put(folder, manifest):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "composer.json").write_text(json.dumps(manifest))


@needs_composer
def test_composer_agrees_on_which_repository_has_the_package(plan, repository, folder):
    put(folder / "packages/b", STUCK)
    ours, path = {"type": "composer", "url": repository.url}, {"type": "path", "url": "./packages/*"}
    for repositories, is_complete in (
        ([path, ours, OFF], False),
        ([ours, path, OFF], True),
        ([INLINE, ours], False),
        ([{**INLINE, "canonical": False}, ours], True),
        ([{**path, "exclude": ["a/*"]}, ours], True),
        ([{**ours, "only": ["symfony/*"]}, OFF], False),
    ):
        put(folder, {"require": {"a/b": "*", "symfony/config": "^7.4"}, "repositories": repositories})
        done = composer(folder, "update", "--dry-run", "--no-audit")
        assert (plan(repositories).complete, done.returncode) == (is_complete, 0 if is_complete else 2)


@pytest.mark.parametrize(
    ("kind", "url", "name"),
    [
        ("vcs", "https://ci:hunter2@git.invalid/other/b.git", "git.invalid/other/b"),
        ("composer", "https://satis.invalid/hunter2/", "satis.invalid"),
        ("path", "../b", "../b"),
        ("path", "link", "link"),
        ("path", "missing/*", "missing/*"),
        ("artifact", "zips", "zips"),
        ("artifact", "missing", "missing"),
    ],
)
def test_an_unused_repository_that_cannot_be_read_is_unknown(plan, folder, kind, url, name):
    put(folder.parent / "b", STUCK)
    (folder / "link").symlink_to(folder.parent / "b")
    (folder / "zips").mkdir()
    (folder / "zips/b.zip").touch()
    found = plan([{"type": kind, "url": url}])
    assert failing(found) == {name: "unknown"} and "hunter2" not in found.markdown()
    assert not found.failures(ignore=[name])
    assert plan([{"type": kind, "url": url, "only": ["other/*"]}]).complete


def test_a_name_that_composer_json_keeps_from_packagist_is_not_sent_there(plan, repository):
    found = plan([INLINE, {"type": "composer", "url": "https://repo.packagist.org", "exclude": ["a/*"]}])
    assert failing(found) == {"a/b": "blocked"}
    assert {each.path for each in repository.requests if "/p2/" in each.path} == {"/p2/symfony/config.json"}


def test_an_empty_folder_of_archives_holds_nothing(plan, folder):
    (folder / "zips").mkdir()
    assert plan([{"type": "artifact", "url": "zips/"}]).complete


@pytest.mark.parametrize("repositories", [[OFF], OFF, {"packagist": False}])
def test_without_packagist_its_packages_are_unknown(plan, repositories):
    assert failing(plan(repositories)) == {"a/b": "unknown", "symfony/config": "unknown"}


def test_a_path_package_is_judged_by_its_own_file_where_that_may_be_read(plan, locked, folder):
    fitting = {**STUCK, "require": {"symfony/config": "*"}}
    locked[0] = {**fitting, "dist": {"type": "path", "url": "b"}}
    assert failing(plan([{"type": "path", "url": "b"}])) == {"a/b": "unknown"}
    put(folder / "b", STUCK)
    assert failing(plan([{"type": "path", "url": "b"}])) == {"a/b": "blocked"}
    locked[0]["require"] = STUCK["require"]
    put(folder / "b", fitting)
    assert " a/b " in plan([{"type": "path", "url": "b"}]).commands[-1]


@needs_composer
def test_composer_agrees_on_folders_that_are_empty_gone_or_outside(plan, locked, repository, folder):
    def judged(url, **options):
        repositories = [{"type": "path", "url": url}, {"type": "composer", "url": repository.url}]
        put(folder, {"require": {"a/b": "*", "symfony/config": "^7.4"}, "repositories": repositories})
        accepted = composer(folder, "update", "--dry-run", "--no-audit").returncode == 0
        return failing(plan(repositories, **options)), accepted

    (folder / "custom/plugins").mkdir(parents=True)
    assert judged("custom/plugins/*/packages/*") == ({}, True)
    assert judged("custom/missing/*") == ({"custom/missing/*": "unknown"}, False)

    del repository.releases["a/b"]
    fitting = {**STUCK, "require": {"symfony/config": "^6.4 || ^7.0"}}
    locked[0] = {**fitting, "dist": {"type": "path", "url": "custom/plugins/b"}}
    assert judged("custom/plugins/*") == ({"a/b": "unknown"}, False)

    locked[0] = {**STUCK, "dist": {"type": "path", "url": "../packages/b"}}
    put(folder.parent / "packages/b", fitting)
    assert judged("../packages/*", root=folder.parent) == ({}, True)
    [row] = plan([{"type": "path", "url": "../packages/*"}]).failures()
    assert row.verdict == "unknown" and "--root" in row.reason


def test_a_fork_whose_repository_has_left_composer_json_is_unknown(plan, locked):
    url = "https://git.invalid/other/b.git"
    locked[0] = {"name": "a/b", "version": "1.0.0", "source": {"type": "git", "url": url}}
    stale = {"content-hash": "f" * 32}
    assert plan([{"type": "vcs", "url": url}], **stale).complete
    assert failing(plan([], **stale)) == {"a/b": "unknown"}


@needs_composer
def test_a_change_to_composer_json_is_noticed_as_composer_notices_it(folder):
    manifest = {
        "name": "a/app",
        "extra": {"é/": {}, "list": [{}, 1.5]},
        "config": {"platform": {"php": "8.2"}},
    }
    put(folder, manifest)
    composer(folder, "update", "--no-install", "--no-audit")
    lock = read_lock((folder / "composer.lock").read_bytes(), 64)
    assert lock.was_written_for({**manifest, "description": "It does not count."})
    assert lock.was_written_for({**manifest, "repositories": [OFF]}) is False
