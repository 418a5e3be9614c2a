import json

import pytest

from bundlehub.settings import get_settings
from bundlehub.upgrade import plan_upgrade
from tests.support.http import json_response

STUCK = {"require": {"symfony/config": "^6.4"}}


def plan(entries, manifest=None, **options):
    files = json.dumps({"packages": entries}).encode(), manifest and json.dumps(manifest).encode()
    return plan_upgrade(*files, "7.4", get_settings(), **options)


def row(entries, manifest=None, **options):
    return next(row for row in plan(entries, manifest, **options).rows if row.package == "a/b")


def without(entry, *keys):
    return {key: value for key, value in entry.items() if key not in keys}


def cached(tmp_path):
    return [path.read_text() for path in (tmp_path / "home/composer").iterdir()]


def test_a_plan_without_forks_creates_no_database(locked, tmp_path):
    assert plan(locked).complete
    assert [path.name for path in (tmp_path / "home").iterdir()] == ["composer"]


def test_a_second_run_downloads_only_what_has_changed(repository, locked):
    assert row(locked).version == "2.0.0"
    repository.requests.clear()
    assert row(locked).version == "2.0.0"
    assert [each.status for each in repository.requests if "/p2/" in each.path] == [304, 304]
    repository.publish("a/b", "1.1.0", require={"symfony/config": "^7.0"})
    repository.requests.clear()
    assert (row(locked, offline=True).version, repository.requests) == ("2.0.0", [])
    assert row(locked).version == "1.1.0"


@pytest.mark.parametrize("fault", [503, 429, 401, 200])
def test_an_outage_is_bridged_by_the_cache_or_fails_the_plan(repository, locked, fault):
    repository.down = fault
    assert {each.verdict for each in plan(locked).rows} == {"unknown"}
    assert len(repository.requests) == 1
    repository.down = False
    plan(locked)
    repository.down = fault
    assert plan(locked).complete and "are as of 20" in plan(locked).notes[-1]


def test_a_silent_server_is_named_first_and_within_the_time_limit(repository, locked):
    repository.hanging = True
    found = plan(locked, {"require": {"a/b": "*", "symfony/config": "*"}}, seconds=2)
    repository.hanging = False
    assert found.summary.startswith("Cannot reach Packagist at 127.0.0.1")
    assert not (found.commands or any("cannot move" in note for note in found.notes))


def test_a_failed_advisories_api_fails_the_plan_where_it_could_decide_it(repository, locked):
    def plan_without_the_api(config):
        answer = repository.answer
        repository.answer = lambda request: 503 if "/api/" in request.path else answer(request)
        return plan(locked, {"require": {"a/b": "*", "symfony/config": "*"}, "config": config})

    repository.advise("a/b", "PKSA-1", "<2")
    assert plan_without_the_api({}).complete
    repository.advise("a/b", "PKSA-1", "<3", cve="CVE-2026-1")
    found = plan_without_the_api({"audit": {"ignore": ["CVE-2026-1"]}})
    assert found.summary.startswith("The security advisories could not be read: Packagist at")
    repository.advisories_in_files = False
    repository.publish("a/other", "1.0.0")
    assert not plan_without_the_api({}).complete and not plan(locked, offline=True).complete


def test_an_unknown_development_package_fails_a_plan_that_leaves_development_out(locked):
    lock = {"packages": locked, "packages-dev": [{"name": "a/tool", "version": "1.0.0", **STUCK}]}
    found = plan_upgrade(json.dumps(lock).encode(), None, "7.4", get_settings(), dev=False)
    assert [(row.package, row.verdict) for row in found.failures()] == [("a/tool", "unknown")]


def test_a_repository_may_list_its_packages_inline_or_in_included_files(repository, locked):
    inline = {"symfony/config": repository.releases["symfony/config"]}
    repository.script(
        json_response({"packages": inline, "includes": {"include/all$1.json": {"sha1": "1"}}}),
        json_response({"packages": {"a/b": repository.releases["a/b"]}}),
    )
    assert row(locked).version == "2.0.0"
    assert repository.requests[1].path == "/include/all$1.json"


def test_a_minified_release_inherits_and_unsets(repository, locked):
    repository.publish("a/b", "1.1.0", require={"symfony/config": "^7.0"}, conflict={"symfony/config": "*"})
    repository.publish("a/b", "1.2.0", require={"symfony/config": "^7.0"})
    assert row(locked).version == "1.2.0"


@pytest.mark.parametrize("in_files", [True, False])
def test_advisories_come_with_their_details_even_offline(repository, locked, in_files):
    repository.advisories_in_files = in_files
    repository.advise("a/b", "PKSA-1", ">=1,<1.5|>=3", cve="CVE-2026-1", link="javascript:alert(1)")
    for offline in (False, True):
        [advisory] = row(locked, offline=offline).advisories
        assert (advisory["cve"], advisory["link"], advisory["fixed"]) == ("CVE-2026-1", None, True)


def test_a_path_package_is_not_judged_by_a_stranger_with_its_name(repository, locked):
    locked[0] = {**without(locked[0], "source", "notification-url"), "dist": {"type": "path", "url": "b"}}
    assert (row(locked).verdict, row(locked).newest) == ("unknown", None)
    locked[0]["require"] = {"symfony/config": "^6.4 || ^7.0"}
    assert row(locked).verdict == "ready"
    repository.advise("a/b", "PKSA-1", "<2")
    assert row(locked).refused


def test_nor_is_a_fork_or_a_private_package_but_a_repository_may_move(locked):
    moved = {**locked[0], "source": {"type": "git", "url": "https://git.invalid/other/b.git"}}
    assert row([moved, locked[1]]).verdict == "upgrade"
    assert row([without(moved, "notification-url"), locked[1]]).verdict == "unknown"
    private = {**without(moved, "source"), "notification-url": "https://satis.invalid/downloads"}
    assert row([private, locked[1]]).verdict == "unknown"


def test_a_package_that_the_repository_has_dropped_is_unknown_though_it_fits(repository, locked):
    locked[0]["require"] = {"symfony/config": "^6.4 || ^7.0"}
    repository.releases.pop("a/b")
    assert row(locked).verdict == "unknown" and "is not in the repository" in row(locked).reason


def test_a_home_that_a_plan_creates_is_its_owner_s_alone(locked, configure, repository, tmp_path):
    configure(packagist_url=repository.url, home=tmp_path / "new")
    plan(locked)
    assert (tmp_path / "new").stat().st_mode & 0o077 == 0


def test_a_visitor_sends_no_password_and_leaves_no_private_name(repository, locked, configure, tmp_path):
    configure(packagist_url=repository.url.replace("://", "://ci:hunter2@"))
    plan([*locked, {"name": "secret/project", "version": "1.0.0"}], visitor=True)
    assert not any("Authorization" in each.headers for each in repository.requests)
    assert len(cached(tmp_path)) == 3  # The list of packages, and the two public ones.
    plan(locked)
    assert "Authorization" in repository.requests[-1].headers
    assert "hunter2" not in "".join(cached(tmp_path))


def test_a_package_that_composer_json_describes_is_judged_by_that_though_the_lock_lags(locked):
    package = {"name": "a/b", "version": "1.0.0", "require": {"symfony/config": "^6.4"}}
    manifest = {
        "require": {"a/b": "*", "symfony/config": "^6.4"},
        "repositories": [{"type": "package", "package": package}],
    }
    assert row(locked[1:], manifest).verdict == "blocked"
    locked[0]["require"] = {"symfony/config": "*"}
    assert row(locked, manifest).verdict == "blocked"


@pytest.mark.parametrize("kind, url", [("artifact", "zips"), ("composer", "https://satis.invalid")])
def test_a_private_archive_is_not_judged_by_a_stranger_with_its_name(locked, kind, url):
    dist = {"type": "zip", "url": f"{url}/b.zip"}
    locked[0] = {**without(locked[0], "source", "notification-url"), "dist": dist}
    manifest = {"require": {"a/b": "*", "symfony/config": "^6.4"}}
    assert row(locked, manifest).verdict == "upgrade"
    assert row(locked, {**manifest, "repositories": [{"type": kind, "url": url}]}).verdict == "unknown"
