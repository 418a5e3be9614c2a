"""What GitHub and Packagist hold. The dates and the order fix the ids that the dumps refer to."""

from datetime import UTC, datetime

from tests.support.repos import composer_json

BUNDLES = """
    Foo Done Moved Archived Gone Missing StageFailed BatchFailed Alone Hopeless LeftBehind Lost Urgent Bulk
    UrgentAtStage BulkAtStage Piped Requested First Second Backlog Gathered FannedOut Found
""".split()  # noqa: SIM905


def fill(world):
    """Returns each bundle's head."""
    repositories = {}
    for name in BUNDLES:
        files = {"README.md": name, "composer.json": composer_json(f"acme/{name.lower()}-bundle")}
        repositories[name] = world.repository(f"acme/{name}Bundle")
        repositories[name].commit(files, date=datetime(2025, 1, 1, tzinfo=UTC))
    library = {"composer.json": composer_json("acme/library", type="library")}
    world.repository("acme/Library").commit(library, date=datetime(2025, 1, 1, tzinfo=UTC))

    foo = repositories["Foo"]
    for month, tag in enumerate(("v1.0.0", "v1.1.0", "v2.0.0-beta1", "nightly"), 2):
        date = datetime(2025, month, 1, tzinfo=UTC)
        foo.commit({"README.md": f"# Foo\n\nMenus für Symfony, {tag}.\n"}, f"Release {tag}", date=date)
        foo.tag(tag, annotated=month % 2 == 1, date=date)
    facts = world.github["acme/FooBundle"]
    facts.stars, facts.forks, facts.watchers, facts.issues = 50, 7, 4, 3
    facts.description, facts.homepage = "Builds menus", "https://example.org/foo"
    world.github["acme/ArchivedBundle"].archived = True
    world.list_on_packagist("acme/foo-bundle", "acme/FooBundle", downloads=1200, dependents=9)
    world.list_on_packagist("acme/archived-bundle", "acme/ArchivedBundle", abandoned="acme/foo-bundle")
    world.packagist.advise("acme/foo-bundle", "PKSA-mended", "<1.1", reportedAt="2025-02-15 08:00:00")
    world.packagist.advise("acme/foo-bundle", "PKSA-open", "<2", reportedAt="2025-06-01 08:00:00")
    return {name: repository.head for name, repository in repositories.items()}
