import json

import pytest

from bundlehub.composer.application import read_application
from bundlehub.composer.lock import read_lock
from bundlehub.composer.versions import STABILITIES
from bundlehub.errors import BadInput


def read(manifest, **lock):
    lock = read_lock(json.dumps({"packages": [], **lock}).encode(), 64)
    return read_application(lock, manifest and json.dumps(manifest).encode(), 64)


@pytest.mark.parametrize(
    ("constraint", "least"),
    [
        ("^1.0", "rc"),
        ("^1.0@stable", "stable"),
        ("@dev", "dev"),
        ("^1.0 || ^2.0@alpha", "alpha"),
        ("^2.0-beta1", "beta"),
        ("dev-main#abc123 as 1.0.0", "dev"),
        ("2.x-dev", "dev"),
    ],
)
def test_a_constraint_may_change_its_packages_stability(constraint, least):
    application = read({"minimum-stability": "RC", "require": {"a/b": constraint}})
    assert application.least_stable("a/b") == STABILITIES[least]


def test_without_a_manifest_what_nothing_needs_is_direct_and_so_is_one_of_a_circle():
    needs = {"a/top": "a/below", "a/below": "php", "a/hen": "a/egg", "a/egg": "a/hen"}
    packages = [{"name": name, "version": "v1.2.3", "require": {other: "*"}} for name, other in needs.items()]
    requirements = read(None, packages=packages).requirements
    assert {name: each.text for name, each in requirements.items()} == {"a/top": "^1.2", "a/hen": "^1.2"}


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({"require": ["a/b"]}, "pairs"),
        ({"require": {"a/b": "seven"}}, "constraint on a/b in require"),
        ({"require-dev": {"--option": "*"}}, "no package's name"),
        ({"config": {"platform": {"php": "eight"}}}, "config.platform"),
        ({"packages": []}, "this is a composer.lock"),
    ],
)
def test_a_manifest_that_composer_refuses_is_refused_with_the_cause(manifest, message):
    with pytest.raises(BadInput, match=message):
        read(manifest)
