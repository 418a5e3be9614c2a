"""`upgrade`, for one application or for many."""

import gc
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from ...errors import BadInput, LimitExceeded
from ...settings import get_settings
from ...upgrade import JointPlan, followed_applications, plan_upgrade, plan_upgrades
from ...upgrade.plan.package_rows import VERDICTS
from ...upgrade.plan.report import FAILING, WARNINGS, Plan
from ..output import complain, json_option, note, print_json, print_line, print_table
from .upgrade_files import applications_at, find_files, read_file, refuse_link
from .upgrade_forks import fetching_once


def _split(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [part.strip().lower() for value in values for part in value.split(",") if part.strip()]


@click.command("upgrade")
@click.argument(
    "paths", metavar="[FOLDER or LOCK]...", nargs=-1, type=click.Path(exists=True, allow_dash=True)
)
@click.option("--all", "everything", is_flag=True, help="Make one plan for all followed applications.")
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
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request or a report.")
@json_option
def upgrade_command(
    paths: tuple[str, ...],
    everything: bool,
    write: str | None,
    no_dev: bool,
    no_fetch: bool,
    fail_on: list[str],
    ignore: list[str],
    markdown: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Finds the fewest changes to composer.json, and exits with 1 if the plan is not complete.

    For several applications, it says which can move, and in which order to release your own packages.
    """
    is_joint = everything or len(paths) > 1
    if everything and paths:
        raise click.UsageError("give --all or folders, not both")
    if is_joint and (write or "-" in paths):
        raise click.UsageError(f"{'--write' if write else 'standard input'} is for one application")
    if markdown and as_json:
        raise click.UsageError("give --json or --markdown, not both")
    if wrong := [word for word in fail_on or [""] if word not in (*VERDICTS, *WARNINGS, "none")]:
        raise click.UsageError(
            f"--fail-on takes {', '.join((*VERDICTS, *WARNINGS))} or none, not {wrong[0]!r}"
        )
    options |= {"settings": get_settings(), "dev": not no_dev, "offline": no_fetch, "fetch": fetching_once()}
    # Planning makes little garbage, yet collecting would take a tenth of its time.
    gc.set_threshold(1_000_000)
    plan: Plan | JointPlan
    try:
        if is_joint:
            plan = plan_upgrades(followed_applications() if everything else applications_at(paths), **options)
        else:
            plan = _plan(paths[0] if paths else "composer.lock", write, **options)
    except (BadInput, LimitExceeded) as error:
        complain(str(error))
        sys.exit(2)  # Exit code 1 is reserved for a plan that is not complete.

    if markdown:
        for line in plan.markdown().splitlines():
            print_line(line)
    elif isinstance(plan, JointPlan):
        _print_joint(plan, as_json)
    else:
        _print(plan, as_json)
    gc.freeze()  # This skips the garbage collection at exit.
    if isinstance(plan, JointPlan):
        _exit_on_errors(plan)
    elif write and plan.composer_json and plan.left_out:
        note(f"{write} leaves out what is blocked: {', '.join(plan.left_out)}.")
    elif write and plan.composer_json and not plan.complete:
        note(f"{write} holds a plan that is not complete, so Composer may refuse it.")
    sys.exit(1 if plan.failures(fail_on, ignore) else 0)


def _plan(path: str, write: str | None, **options: Any) -> Plan:
    lock, manifest = find_files(path)
    if write and not manifest:
        raise BadInput("--write needs the composer.json beside the lock file")
    if write and Path(write).resolve() == lock.resolve():
        raise BadInput("--write gives a composer.json, and would overwrite the lock file")
    if write:
        refuse_link(Path(write))
    files = read_file(lock), read_file(manifest) if manifest else None
    plan = plan_upgrade(*files, folder=lock.parent, **options)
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


def _print(plan: Plan, as_json: bool) -> None:
    if as_json:
        print_json([asdict(row) for row in plan.rows])
    elif plan.rows:
        print_table(*plan.table())
    if plan.commands and not as_json:
        print_line()
        print_line("To carry it out:", bold=True)
        for command in plan.commands:
            print_line(command)
    for line in (plan.summary, *plan.notes) if plan.obstacles else (*plan.notes, plan.summary):
        note(line)


def _print_joint(plan: JointPlan, as_json: bool) -> None:
    if as_json:
        print_json(plan.to_json())
    else:
        print_tables(plan)
    for line in (*plan.notes, plan.summary):
        note(line)


def print_tables(plan: JointPlan) -> None:
    for title, headers, lines in plan.tables():
        print_line(title, bold=True)
        print_table(headers, lines)
        print_line()


def _exit_on_errors(plan: JointPlan) -> None:
    if unplanned := [each for each in plan.applications if each.error]:
        for application in unplanned:
            complain(f"{application.name}: {application.error}")
        sys.exit(2)
