import random

import pytest

from bundlehub.bundles.git.builder import Symlink
from bundlehub.bundles.git.outline import LIST_CHARACTERS, MOST_PAGES, PAGE_CHARACTERS
from bundlehub.models.bundles.fetched import Outline
from tests.support.gitcheck import Repository
from tests.support.repos import composer_json, make_repo

CONFIGURATION = """<?php $root->children()
    ->arrayNode('backup_codes')->end()
    ->scalarNode( "api_key" )->defaultValue('s3cret')->end();"""


@pytest.fixture
def outline(root, remote):
    def read(files, folder=""):
        make_repo(root, "acme/FooBundle").commit(files)
        return remote.outline(remote.fetch().head, folder)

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


def test_names_that_any_bundle_could_have_are_left_out(outline):
    names = [
        "DependencyInjection/Compiler/CachePass",
        "Exception/AbstractException",
        "PasswordFactoryInterface",
    ]
    found = outline({"README.md": "", "UPGRADE-2.0.md": "", **{f"src/{name}.php": "" for name in names}})
    assert found.files == "Password, Cache"


@pytest.mark.parametrize("path", ["src/AcmeFooBundle.php", "config/definition.php"])
def test_options_may_be_defined_beside_the_bundle_class(outline, path):
    assert outline({path: CONFIGURATION}).options == "backup_codes, api_key"


def test_an_entry_of_a_monorepo_has_only_its_own_outline(outline):
    files = {"packages/a/composer.json": composer_json("acme/a"), "packages/a/docs/maps.md": "Of a"}
    assert outline({**files, "docs/all.md": "Of all"}, "packages/a") == Outline("maps", "", "Of a")


def test_a_large_repository_gives_a_small_outline(outline):
    pages = {f"docs/{'sub/' * (n % 2)}{n}.md": str(n) * 5000 for n in range(MOST_PAGES + 3)}
    found = outline(pages | {f"src/Class{n}.php": "" for n in range(1000)})
    assert [len(page) for page in found.docs.split()] == [PAGE_CHARACTERS] * MOST_PAGES
    assert len(found.files) == LIST_CHARACTERS


def test_a_page_that_cannot_be_read_is_left_out(outline, configure):
    configure(limits_file_mb=0.01)
    files = {"docs/huge.md": "x" * 20_000, "docs/link.md": Symlink("../../secret"), "docs/old.md": b"caf\xe9"}
    assert outline(files).docs == "caf\ufffd"


def test_a_bundle_does_without_an_outline_that_is_too_large_to_fetch(outline, remote, configure):
    configure(limits_pack_mb=0.05)
    assert outline({"README.md": "Hello", "docs/index.md": random.Random(0).randbytes(99_000)}) == Outline()
    assert remote.contents(remote.fetch().head).readme == b"Hello"


def test_a_sparse_clone_does_without_an_outline(root, tmp_path):
    repo = make_repo(root, "acme/FooBundle")
    repo.commit({"README.md": "Hello", "docs/index.md": "Not in the clone"})
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--filter=blob:none", "--sparse", repo.path.as_uri(), str(tmp_path / "sparse"))
    sparse = Repository(str(tmp_path / "sparse"), trusted=True)
    assert (sparse.contents(repo.head).readme, sparse.outline(repo.head)) == (b"Hello", Outline())


def test_an_outline_costs_one_request_for_each_level(remote, root, server):
    files = {f"src/Area{n}/Thing{n}.php": "" for n in range(20)} | {"docs/index.md": "Hello"}
    make_repo(root, "acme/FooBundle").commit(files | {"src/DependencyInjection/Configuration.php": "<?php"})
    head = remote.fetch().head
    server.reset_counts()
    assert remote.outline(head).docs == "Hello" and len(server.requests) == 2
