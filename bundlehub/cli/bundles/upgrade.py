"""`upgrade`. It imports the actors only if it has a fork or a private package to fetch."""

import gc
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from ...composer.lock import MAX_BYTES
from ...errors import BadInput, LimitExceeded
from ...settings import get_settings
from ...upgrade import plan_upgrade
from ...upgrade.plan.package_rows import VERDICTS
from ...upgrade.plan.report import FAILING, WARNINGS, Plan
from ..output import complain, json_option, note, print_json, print_line, print_table

if TYPE_CHECKING:
    from ...upgrade.repositories.indexed_releases import Entry

MAX_FETCHES = 300
SOURCE = "a lock file"


def _split(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [part.strip().lower() for value in values for part in value.split(",") if part.strip()]


@click.command("upgrade")
@click.argument(
    "path", metavar="[FOLDER or LOCK]", default="composer.lock", type=click.Path(exists=True, allow_dash=True)
)
@click.option("--to", "target", required=True, metavar="X.Y", help="The Symfony version to go to.")
@click.option("--php", metavar="X.Y", help="Plan for this PHP, instead of the lowest that will do.")
@click.option(
    "--write", type=click.Path(dir_okay=False), help="Write composer.json with the plan applied here."
)
@click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Read path repositories within this folder too.",
)
@click.option(
    "--fail-on",
    metavar="VERDICT,…",
    multiple=True,
    default=[",".join(FAILING)],
    show_default=True,
    callback=_split,
    help=f"Verdicts that exit with 1; also {', '.join(WARNINGS)}, or none.",
)
@click.option(
    "--ignore", metavar="PACKAGE", multiple=True, callback=_split, help="Never fail for this package."
)
@click.option("--no-dev", is_flag=True, help="Neither list nor fail for development packages.")
@click.option("--no-fetch", is_flag=True, help="Answer from the cache and the index as they are.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@json_option
def upgrade_command(
    path: str,
    write: str | None,
    fail_on: list[str],
    ignore: list[str],
    markdown: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Finds the fewest changes to composer.json, and exits with 1 if the plan is not complete."""
    if markdown and as_json:
        raise click.UsageError("give --json or --markdown, not both")
    if wrong := [word for word in fail_on or [""] if word not in (*VERDICTS, *WARNINGS, "none")]:
        raise click.UsageError(
            f"--fail-on takes {', '.join((*VERDICTS, *WARNINGS))} or none, not {wrong[0]!r}"
        )
    # Planning makes little garbage, yet collecting would take a tenth of its time.
    gc.set_threshold(1_000_000)
    try:
        plan = _plan(path, write, **options)
    except (BadInput, LimitExceeded) as error:
        complain(str(error))
        sys.exit(2)  # Exit code 1 is reserved for a plan that is not complete.

    if markdown:
        for line in plan.markdown().splitlines():
            print_line(line)
    else:
        if as_json:
            print_json([asdict(row) for row in plan.rows])
        else:
            _print(plan)
        for line in (plan.summary, *plan.notes) if plan.obstacles else (*plan.notes, plan.summary):
            note(line)
    if write and plan.composer_json and plan.left_out:
        note(f"{write} leaves out what is blocked: {', '.join(plan.left_out)}.")
    elif write and plan.composer_json and not plan.complete:
        note(f"{write} holds a plan that is not complete, so Composer may refuse it.")
    gc.freeze()  # This skips the garbage collection at exit.
    sys.exit(1 if plan.failures(fail_on, ignore) else 0)


def _plan(
    path: str,
    write: str | None,
    target: str,
    php: str | None,
    root: Path | None,
    no_dev: bool,
    no_fetch: bool,
) -> Plan:
    lock = Path(path, "composer.lock") if Path(path).is_dir() else Path(path)
    # Composer names the lock file after the manifest, whatever that is called.
    beside = [] if path == "-" else [lock.with_suffix(".json"), lock.with_name("composer.json")]
    manifest = next((each for each in beside if each != lock and each.is_file()), None)
    if write and not manifest:
        raise BadInput("--write needs the composer.json beside the lock file")
    if write and Path(write).resolve() == lock.resolve():
        raise BadInput("--write gives a composer.json, and would overwrite the lock file")
    # A lock file by another name, such as /dev/stdin, is the user's own choice.
    named = (lock if lock.suffix == ".lock" else None, manifest, Path(write) if write else None)
    for file in filter(None, named):
        # In an untrusted checkout, a symlink could make us read or overwrite any file on this machine.
        if file.resolve().parent != file.parent.resolve():
            raise BadInput(f"{file} is a link out of its folder; name a copy, or the file itself")
    files = _read("-" if path == "-" else lock), _read(manifest) if manifest else None
    plan = plan_upgrade(
        *files,
        target,
        get_settings(),
        folder=lock.parent,
        root=root,
        php=php,
        dev=not no_dev,
        offline=no_fetch,
        fetch=_fetch,
    )
    if write and plan.composer_json:
        _write(write, plan.composer_json)
    return plan


def _write(name: str, content: bytes) -> None:
    """Replace the file atomically. Click's atomic file would replace it even after a failed write."""
    path = Path(name).resolve()
    if name == "-" or (path.exists() and not path.is_file()):
        raise BadInput(f"--write takes a regular file, and {name} is none")
    try:
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(content)
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {name}: {error.strerror}") from None


def _read(path: Path | str) -> bytes:
    try:
        with click.open_file(str(path), "rb") as file:
            return bytes(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def _fetch(entries: list["Entry"]) -> None:
    if len(entries) > MAX_FETCHES:
        raise LimitExceeded(f"the lock file needs more than {MAX_FETCHES} bundles fetched; use --no-fetch")
    from ...bundles.pipeline import add_update_remove
    from ...models.bundles import lookups
    from .add_update_remove import wait_for_bundles
    from .progress import check_setup

    check_setup()
    known = {entry.bundle.id: lookups.key_of(entry.bundle) for entry in entries if entry.bundle}
    new = [entry.source for entry in entries if entry.source and not entry.bundle]
    # Unlike `add`, `admit` trusts no address and leaves removed bundles out.
    admitted = add_update_remove.admit(new, SOURCE, urgent=True)
    # A normal run skips a repository that is not a bundle, even if its tags are unread, so force these.
    unread = {
        entry.bundle.id
        for entry in entries
        if entry.bundle and entry.bundle.rejection and not entry.has_releases
    }
    add_update_remove.refresh(known.keys() - unread)
    add_update_remove.refresh(unread, force=True)
    wait_for_bundles([*known.values(), *admitted.ids])


def _print(plan: Plan) -> None:
    if plan.rows:
        print_table(*plan.table())
    if plan.commands:
        print_line()
        print_line("To carry it out:", bold=True)
        for command in plan.commands:
            print_line(command)
