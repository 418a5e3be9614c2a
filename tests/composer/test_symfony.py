import json
from datetime import date

import pytest

from bundlehub.composer.symfony import Requirements, maintained, parse_minor, released
from bundlehub.errors import BadInput

TODAY = date(2026, 12, 30)
SEVEN = ["7.0", "7.1", "7.2", "7.3", "7.4"]


def needs(require, conflict=None):
    links = ({f"symfony/{name}": text for name, text in part.items()} for part in (require, conflict or {}))
    return Requirements.from_links(*links)


@pytest.mark.parametrize(
    ("day", "newest"),
    [
        ("2012-08-01", ["2.0"]),
        ("2013-04-01", ["2.1", "2.2"]),
        ("2015-07-01", ["2.6", "2.7"]),
        ("2015-12-01", ["2.8", "3.0"]),
        ("2023-11-01", ["6.2", "6.3"]),
        ("2025-12-01", ["7.4", "8.0"]),
        ("2028-06-01", ["9.0", "9.1"]),
    ],
)
def test_releases_follow_the_calendar(day, newest):
    assert released(date.fromisoformat(day))[-2:] == newest


def test_long_term_versions_outlast_the_others():
    assert maintained(TODAY) == ["5.4", "6.4", "7.4", "8.1", "8.2"]
    assert maintained(date(2027, 3, 1)) == ["5.4", "6.4", "7.4", "8.2"]
    assert maintained(date(2028, 3, 1)) == ["5.4", "7.4", "8.4", "9.0"]
    assert "5.4" not in maintained(date(2029, 3, 1))


def test_a_minor_is_read_as_people_type_it():
    assert {parse_minor(text) for text in ("7.4", "v7.4", "7.4.2", "7.4.*", " ^7.4 ")} == {"7.4"}
    assert [parse_minor(text) for text in ("8", "8.x", "2.8", "10.1")] == ["8.0", "8.0", "2.8", "10.1"]


@pytest.mark.parametrize("text", ["7.5", "2.9", "1.4", "74", "7.40", "", "latest", "7.4.x.y"])
def test_what_is_no_minor_is_refused(text):
    with pytest.raises(BadInput, match="no Symfony version"):
        parse_minor(text)


def test_every_required_component_must_allow_the_minor():
    assert needs({"form": "^6.4|^7.3", "Yaml": "^7.0"}).minors(TODAY) == ["7.3", "7.4"]


@pytest.mark.parametrize(
    "package",
    [
        *("polyfill-php80", "service-contracts", "orm-pack", "ux-turbo", "flex", "monolog-bundle", "icu"),
        *(
            "security-acl",
            "assetic-bundle",
            "ai-bundle",
            "mercure",
            "phpunit-bridge",
            "psr-http-message-bridge",
        ),
    ],
)
def test_packages_with_numbers_of_their_own_say_nothing(package):
    assert needs({"config": "^7.0", package: "^2.3 || ^3.0"}).minors(TODAY) == SEVEN


@pytest.mark.parametrize(
    "package", ["symfony", "twig-bridge", "mercure-notifier", "psr-http-message-bridge", "not-yet-invented"]
)
def test_components_and_bridges_count(package):
    assert needs({package: "^7.0"}).minors(TODAY) == SEVEN


def test_a_standalone_component_may_be_newer_than_the_framework():
    assert needs({"config": "^4.4", "string": "^5.1"}).minors(TODAY) == ["4.4"]
    assert needs({"config": "^5.4", "string": "^7.0"}).minors(TODAY) == []


@pytest.mark.parametrize(
    ("discontinued", "minors"),
    [
        ({"templating": "^6.4"}, ["6.4", *SEVEN, "8.0"]),
        ({"templating": "^5.4"}, [*SEVEN, "8.0"]),
        ({"templating": "^7.0"}, []),
        ({"debug": "^4.4"}, ["6.4", *SEVEN, "8.0"]),
        ({"proxy-manager-bridge": "^6.4"}, ["6.4", *SEVEN]),
        ({"inflector": "^5.4"}, ["6.4"]),
        ({"security-guard": "^5.4"}, []),
    ],
)
def test_a_discontinued_component_caps_only_by_what_it_needs_itself(discontinued, minors):
    assert needs({"framework-bundle": "^6.4 || ^7.0 || 8.0.*", **discontinued}).minors(TODAY) == minors


def test_a_discontinued_component_declares_no_later_symfony():
    assert needs({"templating": "^6.4|^7.0"}).declared(TODAY) == ["6.4"]
    assert needs({"templating": "^6.4", "framework-bundle": "^7.0"}).declared(TODAY) == SEVEN


def test_a_conflict_rules_a_minor_out_only_with_all_its_patches():
    assert needs({"form": "^7.0"}, {"form": "<7.2.5 || 7.3.*"}).minors(TODAY) == ["7.2", "7.4"]
    assert needs({"form": "~7.2.5"}, {"form": ">=7.2.5"}).minors(TODAY) == []


def test_a_conflict_counts_only_where_the_component_must_be_installed():
    assert needs({"config": "^7.0"}, {"form": "<7.4", "symfony": "*"}).minors(TODAY) == SEVEN
    assert needs({"config": "^7.0"}, {"framework-bundle": "<7.4"}).minors(TODAY) == ["7.4"]
    assert needs({"symfony": "^7.0"}, {"form": "<7.4"}).minors(TODAY) == ["7.4"]


def test_a_constraint_that_composer_refuses_allows_nothing():
    requirements = needs({"config": "^7.0", "form": "seven\0"})
    assert not requirements.readable
    assert requirements.minors(TODAY) == []


@pytest.mark.parametrize(
    ("require", "written", "declared"),
    [
        ({}, 2026, False),
        ({"config": "*"}, 2026, False),
        ({"config": ">=2.1"}, 2013, False),
        ({"config": ">=2.1 <99"}, 2013, False),
        ({"config": ">=5.4"}, 2023, False),
        ({"config": ">=5.4"}, 2024, True),
        ({"config": "^6.4 || >=7.0"}, 2023, True),
        ({"config": "^6.4 || ^7.0"}, 2023, True),
        ({"config": ">=2.1", "form": "^7.0"}, 2023, True),
    ],
)
def test_allowed_is_not_always_declared(require, written, declared):
    assert needs(require).allows("7.4")
    assert needs(require).declares("7.4", date(written, 6, 1)) is declared


def test_declared_minors_include_those_still_to_come():
    assert needs({"config": "^8.1"}).declared(TODAY) == ["8.1", "8.2", "8.3", "8.4"]
    assert needs({"config": ">=6.4"}).declared(date(2024, 1, 1)) == ["6.4", *SEVEN]


def test_requirements_survive_storage():
    requirements = needs({"yaml": "^7.0", "form": "^6.4|^7.0", "config": "^7.0"}, {"form": "<7.1"})
    stored = json.dumps(requirements.to_json(), sort_keys=True)
    assert {Requirements.from_json(json.loads(stored))} == {requirements}
