"""`add`, `update` and `remove`."""

import sys
from typing import Any, BinaryIO

import click

from ...actors.update import fan_out
from ...bundles.pipeline import add_update_remove, packagist_facts, run_queues
from ...bundles.pipeline.stages import stages
from ...clock import now
from ...errors import BadInput, BadReference
from ...models.bundles import lookups, monorepos
from ...models.bundles.bundle import GONE, LISTED, MONOREPO, REJECTED, REMOVED, Alias, Bundle
from ...models.bundles.references import Reference, is_checkout, note_on_credentials, parse_reference
from ...models.bundles.runs import Run, is_worth_waiting_for
from ...models.bundles.stage_results import StageResult
from ...models.queues.failures import Failure
from ...redaction import explain
from ...settings import get_settings
from ..output import complain, json_option, note, print_json
from .list_and_show import ROW_KEYS, print_bundles
from .progress import TRIES, Step, check_setup, no_wait_option, wait
from .reference_file import read_references

force_option = click.option("--force", is_flag=True, help="Run every stage, even where nothing changed.")


@click.command("add")
@click.argument("refs", metavar="REF...", nargs=-1)
@click.option("--file", type=click.File("rb"), help="Read references from a file, one a line; - is stdin.")
@force_option
@no_wait_option
@json_option
def add_command(
    refs: tuple[str, ...], file: BinaryIO | None, force: bool, no_wait: bool, as_json: bool
) -> None:
    """A REF is OWNER/NAME, a package name, a git or web URL, or a local path.

    A monorepo gives all its bundles, and REF:FOLDER shows one of them.
    """
    if not refs and not file:
        raise click.UsageError("name a repository, or give --file")
    references: dict[tuple[str, str], Reference] = {}
    refused = []
    for place, text in [*(("", ref) for ref in refs), *(read_references(file) if file else ())]:
        try:
            reference = parse_reference(text, get_settings())
            references.setdefault((reference.key, reference.folder), reference)
            if warning := note_on_credentials(text):
                note(f"{reference.name}: {warning}")
            if reference.on_github and is_checkout(text):
                note(f"{text} means the repository on GitHub; for the folder, write ./{text}")
        except BadReference as error:
            refused.append(f"{place}{explain(error)}")
            complain(refused[-1])
    if not no_wait:
        check_setup()
    add_update_remove.add(list(references.values()), force=force)
    _finish(list(references.values()), refused, no_wait, as_json)


@click.command("update")
@click.argument("refs", metavar="REF...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Refresh every bundle, as a night does.")
@click.option("--stage", metavar="NAME", help="Run this stage again, as if it had never run.")
@force_option
@no_wait_option
@json_option
def update_command(
    refs: tuple[str, ...], everything: bool, stage: str | None, force: bool, no_wait: bool, as_json: bool
) -> None:
    """A REF is a repository or a package name."""
    if bool(refs) == everything:
        raise click.UsageError("either name bundles or give --all")
    if not no_wait:
        check_setup()
    if stage is not None:
        _check_stage(stage)
    if everything:
        _update_all(force, stage, no_wait, as_json)
        return
    bundles, refused = _find_each(refs)
    references = {
        each.id: Reference(lookups.key_of(each), each.repository_name, each.url, folder=each.folder)
        for each in bundles
    }
    add_update_remove.refresh(list(references), force=force, stage=stage)
    _finish(list(references.values()), refused, no_wait, as_json)


@click.command("remove")
@click.argument("refs", metavar="REF...", nargs=-1, required=True)
@json_option
def remove_command(refs: tuple[str, ...], as_json: bool) -> None:
    """Its data is deleted, and discovery passes it over until you add it again."""
    bundles, refused = _find_each(refs)
    for bundle in bundles:
        add_update_remove.remove(bundle)
        note(f"removed {bundle}")
    if as_json:
        print_json([{"name": bundle.name, "status": "removed"} for bundle in bundles])
    sys.exit(1 if refused else 0)


def _check_stage(name: str) -> None:
    """Check a stage's name. One that has run before counts too, since only workers may have loaded it."""
    known = [each.name for each in stages()]
    if name not in known and name not in (stored := StageResult.names()):
        known += sorted(stored.difference(known))
        raise BadInput(
            f"there is no stage {name!r}; there are {', '.join(known)}. "
            "If it is a new one of yours, add its module to `modules`"
        )


def _find_each(refs: tuple[str, ...]) -> tuple[list[Bundle], list[str]]:
    bundles, refused = [], []
    for ref in refs:
        try:
            bundles.append(lookups.must_find(ref, get_settings()))
        except BadInput as error:
            refused.append(explain(error))
            complain(refused[-1])
    return bundles, refused


def wait_for_bundles(keys: list[str]) -> None:
    """Wait for these bundles. They are followed by name, since a new row may be merged into another."""
    waiting = keys

    def look() -> Step | None:
        nonlocal waiting
        due = lookups.stages_by_key(waiting, is_worth_waiting_for(Run, TRIES))
        waiting = list(due)
        doing = due[waiting[0]].strip("()") if len(keys) == 1 and waiting else "indexing"
        return (doing, len(keys) - len(waiting), len(keys)) if waiting else None

    if keys:
        wait(look, bulk=len(keys) > run_queues.BATCH)


def _finish(references: list[Reference], refused: list[str], no_wait: bool, as_json: bool) -> None:
    keys = list(dict.fromkeys(reference.key for reference in references))
    if not no_wait:
        wait_for_bundles(keys)
    runs = lookups.runs_by_key(keys)
    shown = runs if no_wait else [each for run in runs for each in _runs_to_show(run, references, refused)]
    if not no_wait:
        shown += _splits_of(shown)
    results = [_result(run, no_wait) for run in shown]
    if not no_wait:
        add_update_remove.drop_reported_typos(runs)
    if as_json:
        print_json([*results, *({**dict.fromkeys(ROW_KEYS), "error": error} for error in refused)])
    elif no_wait:
        note(f"queued {len(results)}")
    elif listed := [result for result in results if result["status"] in LISTED]:
        print_bundles(sorted(listed, key=lambda result: -result["score"]))
    sys.exit(1 if refused or any(result["error"] for result in results) else 0)


def _runs_to_show(run: Run, references: list[Reference], refused: list[str]) -> list[Run]:
    """In place of a monorepo, the entries that were asked for. A folder that is none joins `refused`."""
    repository = run.bundle
    if not repository.folders or repository.status == GONE:
        return [run]
    own, keys = [], {alias.key for alias in Alias.select().where(Alias.bundle == repository.id)}
    ids: set[int] = set()
    for reference in (each for each in references if each.key in keys):
        if (bundle := monorepos.meant_by(reference, repository)) is None:
            refused.append(f"{repository} has no bundle in the folder {reference.folder}")
            complain(refused[-1])
        elif bundle.folder:
            ids.add(bundle.id)
        else:
            ids.update(entry.id for entry in monorepos.entries_of(repository))
            own = [run] if repository.status != MONOREPO or not ids else []
    return [*([run] if run.trouble else own), *Run.with_bundles(Run.among(ids))]


def _splits_of(shown: list[Run]) -> list[Run]:
    """Wait for the repositories that are listed in place of these entries, and return the runs to add."""
    keys = list(filter(None, (monorepos.split_key(run.bundle) for run in shown)))
    wait_for_bundles(keys)
    ids = {run.bundle_id for run in shown}
    splits = lookups.runs_by_key(keys)
    return [run for run in splits if run.bundle_id not in ids and run.bundle.status != REMOVED]


def _result(run: Run, no_wait: bool) -> dict[str, Any]:
    bundle = run.bundle
    error = None if no_wait else run.trouble
    if not no_wait:
        if bundle.status == GONE:
            error = error or "it was deleted, or may no longer be read"
        if error:
            complain(f"{bundle}: {error}")
        elif monorepos.is_split(bundle):
            note(f"{bundle}: {bundle.rejection}")
        elif bundle.status == REJECTED:
            note(f"{bundle} is not a bundle: {bundle.rejection}")
        elif run.describe_at:
            note(f"{bundle}: GitHub's quota is spent, so its stars and other facts will follow")
    return {
        **{key: getattr(bundle, key) for key in ROW_KEYS},
        "reason": bundle.rejection,
        "error": error,
    }


def _update_all(force: bool, stage: str | None, no_wait: bool, as_json: bool) -> None:
    started = now()
    if stage:
        add_update_remove.refresh(Run.all_bundle_ids(), force=force, stage=stage)
    else:
        fan_out.send(add_update_remove.open_all(force=force), ask_packagist=True)
    ours = Run.requested_since(started)
    total = Run.count(ours)
    if not no_wait:
        wait(lambda: bulk_step("refreshing", total), bulk=True)
        total = Run.count(ours)  # The entries of monorepos have joined in.
    failed = [] if no_wait else report_troubles(ours)
    if outage := Failure.get_or_none(Failure.key == packagist_facts.FAILURE, Failure.failed_at >= started):
        complain(outage.reason)
    if as_json:
        print_json({"queued": total} if no_wait else {"refreshed": total - len(failed), "failed": failed})
    else:
        note(f"queued {total}" if no_wait else f"refreshed {total - len(failed)} of {total}")
    sys.exit(1 if failed or outage else 0)


def bulk_step(doing: str, total: int) -> Step | None:
    left = Run.count(is_worth_waiting_for(Run, TRIES))
    return (doing, max(total - left, 0), max(total, left)) if left else None


def report_troubles(which: Any) -> list[dict[str, str | None]]:
    """One line for each distinct fault among these runs, since an outage hits thousands alike."""
    names_by_trouble: dict[str | None, list[str]] = {}
    for run in lookups.troubled(which):
        names_by_trouble.setdefault(run.trouble, []).append(run.bundle.name)
    for trouble, names in names_by_trouble.items():
        complain(f"{names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {trouble}")
    return [{"name": name, "error": trouble} for trouble, names in names_by_trouble.items() for name in names]
