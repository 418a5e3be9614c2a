"""What GitHub and Packagist hold. The dates and the order fix the ids that the dumps refer to."""

import json
from datetime import UTC, datetime

from tests.support.repos import bundle_class, composer_json

DATE = datetime(2025, 1, 1, tzinfo=UTC)
BUNDLES = {
    "Menu": "Builds menus and breadcrumbs",
    "OldMenu": "Builds menus",
    "Login": "OAuth authentication through social networks",
    "Failing": "Resizes images",
    "Called": "Sends newsletters",
    "Chained": "Exports spreadsheets",
    "Halfway": "Schedules jobs",
    "Requested": "Takes payments",
}


def bundle_files(name, description, folder=""):
    files = {
        "README.md": f"# {name}\n\n{description}.\n",
        "composer.json": composer_json(f"acme/{name.lower()}-bundle", description=description),
        f"src/{name}Bundle.php": bundle_class(f"{name}Bundle"),
    }
    return {folder + path: text for path, text in files.items()}


def application_files(world):
    def locked(name, version):
        return world.packagist.publish(name, version, require={"php": ">=8.2"})

    lock = {
        "packages": [locked("symfony/framework-bundle", "v6.4.1"), locked("other/old", "1.0.0")],
        "packages-dev": [locked("other/tool", "2.1.0")],
    }
    source = {"type": "git", "url": "https://git.invalid/acme/own.git", "reference": "1.0.0"}
    lock["packages"].append(
        {"name": "acme/own", "version": "1.0.0", "source": source, "abandoned": "acme/new"}
    )
    manifest = {"type": "project", "require": {"symfony/framework-bundle": "6.4.*"}}
    manifest["require-dev"] = {"other/tool": "^2.0"}
    return {"composer.json": json.dumps(manifest), "composer.lock": json.dumps(lock)}


def fill(world):
    """Returns the repositories by their names."""
    contents = {f"{name}Bundle": bundle_files(name, text) for name, text in BUNDLES.items()}
    contents["suite"] = bundle_files("Chart", "Draws charts", "src/Chart/")
    contents["suite"] |= bundle_files("Map", "Shows maps", "src/Map/")
    contents["kit"] = bundle_files("Icon", "Renders icons", "packages/icon/")
    contents["shop"] = contents["blog"] = application_files(world)
    contents["broken"] = contents["shop"] | {"composer.lock": "{"}
    repositories = {name: world.repository(f"acme/{name}") for name in contents}
    for name, repository in repositories.items():
        repository.commit(contents[name], date=DATE)
        repository.tag("v1.0.0", date=DATE)

    world.list_on_packagist("acme/menu-bundle", "acme/MenuBundle", downloads=1200)
    world.list_on_packagist("acme/oldmenu-bundle", "acme/OldMenuBundle", abandoned=True)
    world.packagist.add("other/old", "https://git.invalid/other/old.git", "other/new", type="library")
    world.packagist.advise("other/old", "PKSA-known", "<2", reportedAt="2025-02-15 08:00:00")
    return repositories
