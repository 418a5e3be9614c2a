import pytest

from tests.support.company import CONFIG, OLD, Company
from tests.support.search import index
from tests.support.servers import embedded_only

pytestmark = embedded_only


def save(hub, company):
    folders = [each.name.removeprefix("acme/") for each in company.files]
    for folder, files in zip(folders, company.files, strict=True):
        (hub.folder / folder).mkdir()
        hub.write(f"{folder}/composer.lock", files.lock.decode())
        hub.write(f"{folder}/composer.json", files.composer_json.decode())
    return folders


@pytest.fixture
def folders(hub, world, configure):
    configure(own_packages="acme/*")
    return save(hub, Company(world.packagist).of_four_applications())


def test_several_folders_get_one_plan_in_each_format(hub, folders):
    plan = hub.json("upgrade", *folders, "--to", "7.4", status=1)
    shop = {"name": "acme/shop", "complete": False, "blocked_by": ["acme/auth-bundle"]}
    auth = {
        "package": "acme/auth-bundle",
        "wave": 2,
        "after": ["acme/core-bundle"],
        "needed_by": ["acme/shop"],
    }
    assert plan["applications"][2].items() >= shop.items()
    assert plan["releases"][2].items() >= auth.items()
    table = hub.run("upgrade", *folders, "--to", "7.4", status=1).stdout
    assert "Wave 2 frees acme/shop" in table
    assert "abandoned; use other/new-bundle" in table
    report = hub.run("upgrade", *folders, "--to", "7.4", "--markdown", "--ignore", "acme/*,other/*").stdout
    assert "| acme/till | after wave 1 | acme/money |" in report


def test_someone_elses_blocker_comes_with_its_alternatives(hub, folders):
    job = {"description": "Splits lists into pages", "keywords": ["pagination"]}
    hub.run("list")  # It makes the database.
    index("other/PaginationBundle", archived=True, composer_name="other/old-bundle", **job)
    index("new/PaginationBundle", symfony=" 7.4 ", **job)
    (blocker,) = hub.json("upgrade", *folders, "--to", "7.4", status=1)["blockers"]
    assert (blocker["package"], blocker["alternatives"]) == ("other/old-bundle", ["new/PaginationBundle"])


def test_an_application_that_cannot_be_planned_is_never_green(hub, folders):
    hub.write("till/composer.lock", "<<<<<<< HEAD")
    plan = hub.json("upgrade", "blog", "till", "--to", "7.4", "--fail-on", "none", status=2)
    assert [(each["complete"], bool(each["error"])) for each in plan["applications"]] == [
        (True, False),
        (False, True),
    ]
    assert "no application" in hub.run("upgrade", "--all", "--to", "7.4", status=2).stderr
    hub.run("apps", "add", "acme/new", "--no-wait")
    assert "acme/new: its repository has not" in hub.run("upgrade", "--all", "--to", "7.4", status=2).stderr


def test_a_package_from_its_own_git_repository_is_fetched_and_is_ours(hub, world):
    world.bundle("acme/CoreBundle", symfony=OLD)
    framework = "symfony/framework-bundle"
    company, url = Company(world.packagist), f"{world.git.url}/acme/CoreBundle.git"
    company.locked["acme/core-bundle"] = {
        "name": "acme/core-bundle",
        "version": "v1.0.0",
        "require": {framework: OLD},
        "source": {"type": "git", "url": url},
    }
    company.locked[framework] = world.packagist.publish(framework, "v6.4.0", require={CONFIG: "^6.4"})
    world.packagist.publish(framework, "v7.4.0")
    for name in ("acme/shop", "acme/blog"):
        company.application(name, "acme/core-bundle", repositories=[{"type": "vcs", "url": url}])
    plan = hub.json("upgrade", *save(hub, company), "--to", "7.4", status=1)
    assert [(each["package"], each["why_ours"]) for each in plan["releases"]] == [
        ("acme/core-bundle", "it comes straight from its git repository")
    ]
    assert [each["wave"] for each in plan["applications"]] == [1, 1]


def test_all_plans_the_followed_applications(hub, world, configure):
    configure(own_packages="acme/*")
    shop = Company(world.packagist).of_four_applications().files[2]
    world.repository(
        shop.name, {"composer.json": shop.composer_json.decode(), "composer.lock": shop.lock.decode()}
    )
    hub.run("apps", "add", shop.name)
    plan = hub.json("upgrade", "--all", "--to", "7.4", status=1)
    assert [(each["name"], each["wave"]) for each in plan["applications"]] == [("acme/shop", 2)]
