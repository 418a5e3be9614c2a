import pytest

from bundlehub.bundles.git.builder import Symlink
from tests.support.repos import bundle_class, composer_json, make_repo

FOO = bundle_class("FooBundle")
APPLICATION = {"app/AppKernel.php": "", "web/app.php": ""}


@pytest.fixture
def contents(root, remote):
    def read(files):
        make_repo(root, "acme/FooBundle").commit(files)
        return remote.contents(remote.fetch().head)

    return read


@pytest.mark.parametrize(
    ("paths", "winner"),
    [
        (["README.md", ".github/readme.rst", "docs/README.md"], ".github/readme.rst"),
        (["Readme.TXT", "docs/README.md", ".github/FUNDING.yml"], "Readme.TXT"),
        (["docs/README.md", "src/README.md"], "docs/README.md"),
        (["README", "README.fr.md", "README.md", "README.rst", "README.txt"], "README.md"),
        ([".github/README.fr.md", "README"], "README"),
        (["README.html"], "README.html"),
        (["README/notes.md", "README_OLD.md"], None),
    ],
)
def test_the_readme_is_the_one_that_github_shows(contents, paths, winner):
    found = contents({path: path for path in paths})
    assert (found.readme_path, found.readme) == (winner, winner and winner.encode())


@pytest.mark.parametrize(
    ("target", "path"),
    [
        ("../Resources/doc/index.md", "Resources/doc/index.md"),
        ("../doc/./index.md", "Resources/doc/index.md"),
        *(
            (target, "README")
            for target in ("gone.md", "README.md", "../../README", "/doc/index.md", "../doc")
        ),
    ],
)
def test_a_symlinked_readme_is_resolved_inside_the_repository(contents, target, path):
    files = {"Resources/doc/index.md": "Resources/doc/index.md", "README": "README"}
    found = contents({**files, "doc": Symlink("Resources/doc"), ".github/README.md": Symlink(target)})
    assert (found.readme_path, found.readme) == (path, path.encode())


@pytest.mark.parametrize(
    "path",
    [
        "FooBundle.php",
        "src/FooBundle.php",
        "src/Acme/FooBundle/FooBundle.php",
        "Acme/Bundle/FooBundle/FooBundle.php",
    ],
)
def test_a_bundle_class_is_found(contents, path):
    assert contents({path: FOO, "composer.json": composer_json("a/b", type="library")}).bundle_class == path


@pytest.mark.parametrize(
    "code",
    [
        r"use Symfony\Component\HttpKernel\Bundle\Bundle as Base; final class FooBundle extends Base {}",
        r"class FooBundle extends \Symfony\Component\HttpKernel\Bundle\AbstractBundle {}",
        r"use Symfony\Component\HttpKernel\{Kernel, Bundle\Bundle}; class FooBundle extends Bundle {}",
        r"use Countable, Symfony\Framework\Bundle\Bundle; class FooBundle extends Bundle {}",
        r"use Sylius\Bundle\ResourceBundle\AbstractResourceBundle as B; class FooBundle extends B {}",
    ],
)
def test_a_bundle_class_may_be_spelt_in_many_ways(contents, code):
    assert contents({"FooBundle.php": f"<?php namespace Acme; {code}"}).bundle_class == "FooBundle.php"


@pytest.mark.parametrize(
    "files",
    [
        {"tests/FooBundle.php": FOO, "Tests/FooBundle.php": FOO, "src/Tests/Fixtures/FooBundle.php": FOO},
        {"src/AppBundle/AppBundle.php": bundle_class("AppBundle")},
        {"src/Acme/FooBundle/FooBundle.php": FOO, **APPLICATION},
        {"src/Client.php": "", "src/Bridge/FooBundle.php": FOO},
        {"Client.php": "", "Bridge/FooBundle.php": FOO},
        {"src/CaBundle.php": "<?php class CaBundle {}"},
        {"src/ResourceBundle.php": r"<?php class ResourceBundle extends \ResourceBundle {}"},
        {"src/FooBundle.php": r"<?php namespace Assets\Bundle; class FooBundle extends Bundle {}"},
        {"src/FooBundle.php": FOO.replace("class", "abstract class")},
        {"src/FooBundle.php": FOO.replace("class", "// class")},
    ],
)
def test_a_lookalike_is_no_bundle_class(contents, files):
    assert contents(files).bundle_class is None


@pytest.mark.parametrize(
    ("paths", "traits"),
    [
        (["src/Kernel.php", ".github/FUNDING.yml", "docs", "src/License.php/x"], set()),
        (["src/Kernel.php", "public/index.php"], {"application"}),
        (["src/License.php", "LicenseBundle.php"], set()),
        (list(APPLICATION), {"application"}),
        (["tests/app/AppKernel.php", "bin/console"], {"tests"}),
        (["docs/a.md", ".github/workflows/ci.yml", "LICENSE.md"], {"docs", "ci", "license_file"}),
        (["Resources/doc/a", "Resources/meta/LICENSE", ".travis.yml"], {"docs", "ci", "license_file"}),
        (["src/Resources/doc/a", "src/Resources/meta/LICENSE"], {"docs", "license_file"}),
    ],
)
def test_traits(contents, paths, traits):
    found = contents(dict.fromkeys(paths, ""))
    names = ("application", "docs", "tests", "ci", "license_file")
    assert {name for name in names if getattr(found, name)} == traits


@pytest.mark.parametrize(
    ("named", "winner"),
    [("./docs/index.rst", "docs/index.rst"), *((path, "README.md") for path in ("no.md", "docs", "../x", 7))],
)
def test_composer_json_may_name_the_readme(contents, named, winner):
    files = {path: path for path in ("README.md", "docs/index.rst")}
    found = contents({**files, "composer.json": composer_json("acme/foo-bundle", readme=named)})
    assert (found.readme_path, found.readme) == (winner, winner.encode())
