"""`failures`, `failures retry` and `failures drop`."""

import sys
from collections.abc import Callable

import click

from ..errors import BadInput
from ..models.failures import Failure
from .output import complain, json_option, note, print_json, print_table

ids_argument = click.argument("ids", metavar="[ID...]", nargs=-1, type=click.IntRange(1, 2**63 - 1))


@click.group("failures", invoke_without_command=True)
@json_option
@click.pass_context
def failures_command(context: click.Context, as_json: bool) -> None:
    """Nothing here expires. --json adds each message's body."""
    if context.invoked_subcommand:
        return
    failures = [failure.as_json() for failure in Failure.oldest_first()]
    if as_json:
        print_json(failures)
    elif failures:
        rows = ((each["id"], each["at"][:19], each["queue"], each["reason"]) for each in failures)
        print_table((">Id", "Set aside (UTC)", "Queue", "Reason"), rows)
    else:
        note("nothing has been set aside")


@failures_command.command()
@ids_argument
@json_option
def retry(ids: tuple[int, ...], as_json: bool) -> None:
    """Queue these failures again, or all of them, for a worker to try."""
    from .. import actors  # noqa: F401 - listing failures needs none, but sending them does
    from ..operations.replay import replay

    _each(ids, replay, "retried", as_json)


@failures_command.command()
@ids_argument
@click.option("--all", "everything", is_flag=True, help="Drop every failure.")
@json_option
def drop(ids: tuple[int, ...], everything: bool, as_json: bool) -> None:
    """Delete failures for good."""
    if bool(ids) == everything:
        raise click.UsageError("either name ids or give --all")
    _each(ids, Failure.drop, "dropped", as_json)


def _each(ids: tuple[int, ...], action: Callable[[Failure], None], verb: str, as_json: bool) -> None:
    failures = list(Failure.oldest_first(ids or None))
    errors = [f"there is no failure {id}" for id in sorted(set(ids) - {failure.id for failure in failures})]
    done = []
    for failure in failures:
        try:
            action(failure)
            done.append(failure.id)
        except BadInput as error:
            errors.append(f"failure {failure.id}: {error}")
    for problem in errors:
        complain(problem)
    if as_json or click.get_current_context().parent.params["as_json"]:  # type: ignore[union-attr]
        print_json({verb: done})
    else:
        note(f"{len(done)} {'queued for a worker' if verb == 'retried' else verb}")
    sys.exit(1 if errors else 0)
