import pytest

from bundlehub.bundles.git.builder import Symlink
from bundlehub.bundles.git.outline import LIST_CHARACTERS, MOST_PAGES, PAGE_CHARACTERS
from bundlehub.models.bundles.fetched import Outline
from tests.support.repos import composer_json, make_repo

CONFIGURATION = """<?php $root->children()
    ->arrayNode('backup_codes')->end()
    ->scalarNode( "api_key" )->defaultValue('s3cret')->end();"""


@pytest.fixture
def outline(root, remote):
    def read(files, folder=""):
        make_repo(root, "acme/FooBundle").commit(files)
        return remote.contents(remote.fetch().head, folder).outline

    return read


@pytest.mark.parametrize("code", ["", "src/"])
@pytest.mark.parametrize("docs", ["docs", "doc", "Resources/doc", "src/Resources/doc"])
def test_both_layouts_give_file_names_options_and_docs(outline, code, docs):
    found = outline(
        {
            f"{code}DependencyInjection/Configuration.php": CONFIGURATION,
            f"{code}Listener/SoftDelete.php": "",
            f"{docs}/caching.md": "Second",
            f"{docs}/index.rst": "First",
            f"{docs}/logo.png": "",
            "Tests/Ignored.php": "",
            "demo/src/Ignored.php": "",
        }
    )
    names = set(found.files.split(", "))
    assert {"Listener", "SoftDelete", "caching"} <= names and not {"Ignored", "logo"} & names
    assert (found.options, found.docs) == ("backup_codes, api_key", "First\n\nSecond")


@pytest.mark.parametrize("path", ["src/AcmeFooBundle.php", "config/definition.php"])
def test_options_may_be_defined_beside_the_bundle_class(outline, path):
    assert outline({path: CONFIGURATION}).options == "backup_codes, api_key"


def test_an_entry_of_a_monorepo_has_only_its_own_outline(outline):
    files = {"packages/a/composer.json": composer_json("acme/a"), "packages/a/docs/index.md": "Of a"}
    assert outline({**files, "docs/all.md": "Of all"}, "packages/a") == Outline("docs, index", "", "Of a")


def test_a_large_repository_gives_a_small_outline(outline):
    pages = {f"docs/{'sub/' * (n % 2)}{n}.md": str(n) * 5000 for n in range(MOST_PAGES + 3)}
    found = outline(pages | {f"src/Class{n}.php": "" for n in range(1000)})
    assert [len(page) for page in found.docs.split()] == [PAGE_CHARACTERS] * MOST_PAGES
    assert len(found.files) == LIST_CHARACTERS


def test_a_page_that_cannot_be_read_is_left_out(outline, configure):
    configure(limits_file_mb=0.01)
    files = {"docs/huge.md": "x" * 20_000, "docs/link.md": Symlink("../../secret"), "docs/old.md": b"caf\xe9"}
    assert outline(files).docs == "caf\ufffd"
