"""`apps`: lists the followed applications, and adds and removes them."""

import sys
from collections.abc import Sequence

import click

from ...bundles.applications.read import Application, find_applications, find_uses, read_applications
from ...errors import BadInput, BadReference
from ...models.bundles import lookups
from ...models.bundles.advisories import Advisory
from ...models.bundles.applications import without_lock_file
from ...models.bundles.bundle import GONE
from ...models.bundles.exposures import may_ask_packagist
from ...models.bundles.references import Reference, note_on_credentials, parse_reference, without_credentials
from ...models.bundles.runs import Run
from ...redaction import explain
from ...settings import get_settings
from ..output import complain, json_option, note, print_json, print_table
from .progress import check_setup, no_wait_option

NO_LOCK_FILE = "it has no composer.lock on its default branch, and is listed once it has one"


@click.group("apps", invoke_without_command=True)
@click.option("--using", metavar="PACKAGE", help="List who has locked this package, and at which version.")
@json_option
@click.pass_context
def apps_command(context: click.Context, using: str | None, as_json: bool) -> None:
    """An application is a repository with a composer.lock, from `apps add` or `sources.organisations`."""
    if context.invoked_subcommand:
        if using is not None or as_json:
            raise click.UsageError(f"give options after `{context.invoked_subcommand}`")
    elif using is not None:
        _list_uses(using, as_json)
    else:
        _list(as_json)


@apps_command.command("add")
@click.argument("refs", metavar="REF...", nargs=-1, required=True)
@no_wait_option
@json_option
def add(refs: tuple[str, ...], no_wait: bool, as_json: bool) -> None:
    """Follow applications. A REF is OWNER/NAME, a git or web URL, or a local path."""
    from ...bundles.pipeline.applications import follow  # Listing needs no actors and no broker.
    from .add_update_remove import add_update_remove, wait_for_bundles

    references = list(filter(None, map(_reference, refs)))
    keys = list(dict.fromkeys(each.key for each in references))
    if not no_wait:
        check_setup()
    follow(references)
    if not no_wait:
        wait_for_bundles(keys)
    runs = lookups.runs_by_key(keys)
    found = {each.name: each for each in read_applications([run.bundle_id for run in runs])}
    errors = {run.bundle.name: None if no_wait else _error(run, found.get(run.bundle.name)) for run in runs}
    for name, error in errors.items():
        if error:
            complain(f"{name}: {error}")
    if not no_wait:
        add_update_remove.drop_reported_typos(runs)
    if as_json:
        rows = {name: each.as_json() for name, each in found.items()}
        print_json([{"name": name, **rows.get(name, {}), "error": error} for name, error in errors.items()])
    elif no_wait:
        note(f"queued {len(runs)}")
    elif found:
        print_applications(list(found.values()))
    sys.exit(1 if len(references) < len(refs) or any(errors.values()) else 0)


@apps_command.command("remove")
@click.argument("refs", metavar="REF...", nargs=-1, required=True)
@json_option
def remove(refs: tuple[str, ...], as_json: bool) -> None:
    """Stop following applications. No organisation brings one back; only `apps add` does."""
    from ...bundles.pipeline.applications import unfollow

    removed = []
    for ref in refs:
        bundle = lookups.find_repository(ref, get_settings())[1]
        if bundle and bundle.is_application:
            unfollow(bundle)
            removed.append({"name": bundle.name, "status": "removed"})
            note(f"removed {bundle}")
        else:
            complain(f"{without_credentials(ref)[:200]} is no followed application; `apps` lists them")
    if as_json:
        print_json(removed)
    sys.exit(1 if len(removed) < len(refs) else 0)


def print_applications(applications: Sequence[Application]) -> None:
    def counts(each: Application) -> tuple[int | None, int | None]:
        return (len(each.advisories), len(each.abandoned)) if each.read_at else (None, None)

    print_table(
        ("Application", "Symfony", "PHP", ">Advisories", ">Abandoned"),
        ((each.name, each.symfony, each.php, *counts(each)) for each in applications),
        empty="no applications are followed; add one with `bundlehub apps add`",
    )


def _list(as_json: bool) -> None:
    found = find_applications()
    if as_json:
        print_json([each.as_json() for each in found])
    else:
        print_applications(found)
        _print_details(found)
    for each in found:
        if each.problem:
            note(f"{each.name}: {each.problem}")
    for name in without_lock_file():
        note(f"{name}: {NO_LOCK_FILE}")
    if found and not may_ask_packagist(get_settings()):
        note("the packagist source is disabled, so advisories are not fetched until you use `apps add`")
    elif found and not Advisory.select().exists():
        note("no advisories have come from Packagist yet; `bundlehub update --all` asks for them")


def _print_details(found: Sequence[Application]) -> None:
    advisories = [
        (each.name, one.package, one.version, one.cve or one.id, one.severity)
        for each in found
        for one in each.advisories
    ]
    abandoned = [(each.name, one.package, one.replacement) for each in found for one in each.abandoned]
    if advisories:
        click.echo()
        print_table(("Application", "Exposed package", "Version", "Advisory", "Severity"), advisories)
    if abandoned:
        click.echo()
        print_table(("Application", "Abandoned package", "Replacement"), abandoned)


def _list_uses(text: str, as_json: bool) -> None:
    if "/" not in text:
        raise BadInput("name a package as VENDOR/NAME, such as twig/twig")
    uses = find_uses(text)
    if not uses and (bundle := lookups.find(text, get_settings())) and bundle.composer_name:
        uses = find_uses(bundle.composer_name)  # It was named by its repository.
    if as_json:
        print_json([each.as_json() for each in uses])
        return
    print_table(
        ("Application", "Version", "Required", "For"),
        (
            (
                each.name,
                each.version,
                "directly" if each.direct else "indirectly",
                "dev" if each.dev else "prod",
            )
            for each in uses
        ),
        empty="no application uses it",
    )


def _reference(text: str) -> Reference | None:
    try:
        reference = parse_reference(text, get_settings())
    except BadReference as error:
        complain(explain(error))
        return None
    if reference.folder:
        complain(f"{reference.name}: only the composer.lock at a repository's root can be followed")
        return None
    if warning := note_on_credentials(text):
        note(f"{reference.name}: {warning}")
    return reference


def _error(run: Run, application: Application | None) -> str | None:
    if run.bundle.status == GONE:
        return run.trouble or "it was deleted, or may no longer be read"
    return run.trouble or (None if application else NO_LOCK_FILE)
