import json

import pytest

from tests.plans.private_repository import PrivateRepository
from tests.support.company import CONFIG, OLD, Company
from tests.support.http import serve


@pytest.fixture
def company(repository):
    return Company(repository)


def ours_and_theirs(company):
    plan = company.plan()
    return {each.package: each.why_ours for each in plan.releases}, [each.package for each in plan.blockers]


@pytest.mark.parametrize("is_mirror", [False, True])
def test_what_a_private_repository_serves_is_ours_unless_it_is_a_mirror(company, configure, is_mirror):
    private = PrivateRepository()
    with serve(private) as url:
        configure(composer_repositories=url)
        if is_mirror:
            Company(private)
        company.package("a/private", OLD, home=private)
        company.package("a/public", OLD)
        company.application("shop", "a/private", "a/public", repositories=[{"type": "composer", "url": url}])
        found = ours_and_theirs(company)
    own = {"a/private": "it comes from one of composer_repositories"}
    assert found == (({}, ["a/private", "a/public"]) if is_mirror else (own, ["a/public"]))


def test_a_public_package_is_ours_if_its_source_is_in_one_of_our_organisations(company, configure):
    configure(sources_organisations="https://github.com/orgs/Acme")
    company.package("a/b", OLD, source={"type": "git", "url": "https://github.com/acme/b.git"})
    company.package("acme/c", OLD, source={"type": "git", "url": "https://github.com/acme-fans/c.git"})
    company.application("shop", "a/b", "acme/c")
    assert ours_and_theirs(company) == ({"a/b": "its source is in sources.organisations"}, ["acme/c"])


def test_a_path_package_is_ours_unless_own_packages_leaves_it_out(company, configure, tmp_path):
    manifest = {"name": "a/b", "version": "1.0.0", "require": {CONFIG: OLD}}
    (tmp_path / "b").mkdir()
    (tmp_path / "b/composer.json").write_text(json.dumps(manifest))
    company.locked["a/b"] = {**manifest, "dist": {"type": "path", "url": "b"}}
    company.application("shop", "a/b", folder=tmp_path, repositories=[{"type": "path", "url": "b"}])
    assert ours_and_theirs(company) == ({"a/b": "it comes from a path repository"}, [])
    configure(own_packages="acme/*")
    assert ours_and_theirs(company) == ({}, ["a/b"])
