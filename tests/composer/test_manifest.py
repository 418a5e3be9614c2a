import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundlehub.composer.links import Links
from bundlehub.composer.manifest import Manifest, parse_manifest
from bundlehub.composer.symfony import Requirements
from bundlehub.errors import BadInput, LimitExceeded

FIELDS = [
    "name",
    "type",
    "description",
    "homepage",
    "keywords",
    "license",
    "abandoned",
    "require",
    "conflict",
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(["a\0b", "\ud800", "dev-\0"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["php", "symfony/form", ""]), inner),
    max_leaves=4,
)


def read(**fields):
    return parse_manifest(json.dumps(fields).encode(), 64)


def test_a_manifest_is_read():
    assert read(
        name="Acme/Menu-Bundle",
        type="Symfony-Bundle",
        description="Menus,\n  rendered",
        homepage="https://example.org",
        keywords=["menu", 7, "menu", "tree"],
        license=["MIT", "GPL-2.0-only"],
        abandoned="acme/tree-bundle",
        readme="./docs/index.md",
        require={"php": ">=8.2", "symfony/config": "^7.0", "twig/twig": "^3.0"},
        **{"require-dev": {"symfony/form": "^6.4"}},
    ) == Manifest(
        name="acme/menu-bundle",
        type="symfony-bundle",
        description="Menus, rendered",
        homepage="https://example.org",
        keywords=("menu", "tree"),
        license="MIT OR GPL-2.0-only",
        abandoned=True,
        replacement="acme/tree-bundle",
        php=">=8.2",
        symfony=Requirements(require=(("config", "^7.0"),)),
        readme="docs/index.md",
        links=Links(require={"php": ">=8.2", "symfony/config": "^7.0", "twig/twig": "^3.0"}),
    )


def test_wrong_fields_count_as_absent():
    wrong = read(name="no vendor", type=3, homepage="javascript:alert(1)", require=[], abandoned="false")
    assert wrong == Manifest()


def test_a_bom_changes_nothing():
    assert parse_manifest(b'\xef\xbb\xbf{"name": "a/b"}', 64).name == "a/b"


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (b'{\n"name": "a/b",\n}', BadInput, "composer.json is not valid JSON: .* line"),
        (b"[]", BadInput, "must hold a JSON object"),
        (b"[" * 65, LimitExceeded, "composer.json is nested more than 64"),
    ],
)
def test_an_unreadable_manifest_says_why(data, error, message):
    with pytest.raises(error, match=message):
        parse_manifest(data, 64)


def test_endless_symfony_requirements_are_refused():
    with pytest.raises(LimitExceeded, match="more than 300"):
        read(require={f"symfony/part-{number}": "^7.0" for number in range(301)})


@given(st.dictionaries(st.sampled_from(FIELDS), VALUES))
def test_any_object_gives_text_that_a_database_takes(fields):
    manifest = read(**fields)
    constraints = [constraint for _, constraint in manifest.symfony.require + manifest.symfony.conflict]
    texts = [manifest.type, manifest.description, manifest.license, manifest.php, *manifest.keywords]
    assert b"\0" not in "".join(filter(None, texts + constraints)).encode()
