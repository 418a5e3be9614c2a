import random

import pytest

from tests.support.repos import bundle_class, composer_json, days_ago, make_bundle, make_repo

FOO = composer_json("acme/foo-bundle")
ONE_PATH = {"psr-0": {"Acme": "src/"}}


@pytest.fixture
def repo(root):
    return make_repo(root, "acme/FooBundle")


def test_only_folders_that_are_bundles_count(repo, remote):
    bundles = ["foo-bundle", "packages/a", "src/Acme/Bundle/B", "shop/packages/c"]
    others = [
        "tests/Fixtures/a",
        "examples/b",
        "vendor/acme/c",
        "packages/demo",
        "packages/a/src/d",
        ".old/e",
    ]
    repo.commit(
        {
            **{f"{folder}/composer.json": FOO for folder in bundles + others},
            "shop/composer.json": composer_json("acme/shop", type="project"),
            "packages/library/composer.json": composer_json("acme/library", type="library"),
            "packages/untyped/composer.json": composer_json("acme/untyped", type="library"),
            "packages/untyped/src/BarBundle.php": bundle_class("BarBundle"),
            "packages/broken/composer.json": "{",
        }
    )
    found = remote.contents(remote.fetch().head)
    expected = dict.fromkeys(bundles, "acme/foo-bundle")
    assert found.folders == expected | {"packages/untyped": "acme/untyped", "packages/broken": None}
    assert found.bundle_class is None


def test_a_bundle_class_is_found_beside_many_folders(repo, remote):
    path = "src/Symfony/Bundle/FooBundle.php"
    repo.commit({path: bundle_class("FooBundle"), **{f"src/Area{n}/Thing.php": "" for n in range(30)}})
    assert remote.contents(remote.fetch().head).bundle_class == path


@pytest.mark.parametrize(
    "options",
    [
        {"replace": {"old/foo-bundle": "*"}},
        {"type": "library"},
        {"autoload": ONE_PATH, "files": {"src/FooBundle.php": None, "src/Acme/Foo/FooBundle.php": ""}},
    ],
)
def test_an_ordinary_bundle_is_not_searched(root, server, remote, options):
    files = {"tools/a/b/c/composer.json": FOO, **options.get("files", {})}
    repo = make_bundle(root, "acme/FooBundle", **options | {"files": files})
    assert remote.contents(remote.fetch().head).folders == {}
    tools = repo.git("rev-parse", "HEAD:tools").encode()
    assert not any(tools in request.body for request in server.requests)


def test_a_folders_commits_are_those_of_git_log_and_come_with_one_fetch(repo, server, remote):
    chance, folders = random.Random(1), ["packages/a", "packages/b", "c"]
    tips = [repo.commit({f"{each}/composer.json": FOO for each in folders[:2]}, date=days_ago(300))]
    for number in range(150):
        parents = list(dict.fromkeys([tips[-1] if number == 149 else chance.choice(tips[-4:]), *tips[-1:]]))
        folder = chance.choice([*folders, "other"])
        files = {f"{folder}/composer.json": FOO, f"{folder}/file": str(chance.randrange(9))}
        date = days_ago(200 - number // 2 * 2).replace(hour=0, minute=0, second=0)
        tips.append(repo.commit(files, f"Change {number}", parents=parents, date=date))
    refs = remote.fetch()
    server.reset_counts()
    for folder in folders:
        remote.contents(refs.head, folder)
        commits = [commit.sha for commit in remote.history(refs, folder).commits]
        assert commits == repo.git("log", "-30", "--format=%H", "--", folder).split()
    assert server.requests == []
