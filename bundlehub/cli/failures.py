"""`failures`, and its subcommands `show`, `retry` and `drop`."""

import sys

import click

from ..errors import BadInput
from ..models.queues.failures import Failure
from ..redaction import printable
from .output import complain, json_option, note, print_json, print_json_array, print_line, print_table

ids_argument = click.argument("ids", metavar="[ID...]", nargs=-1, type=click.IntRange(1, 2**63 - 1))


@click.group("failures", invoke_without_command=True)
@json_option
@click.pass_context
def failures_command(context: click.Context, as_json: bool) -> None:
    """Nothing here expires. --json adds each message's body, and the traceback of an error in your code."""
    if context.invoked_subcommand:
        return
    failures = Failure.oldest_first()
    if as_json:
        print_json_array(failure.as_json() for failure in failures)
    elif Failure.total():
        rows = (
            (each.id, f"{each.failed_at:%Y-%m-%dT%H:%M:%S}", each.queue, each.reason) for each in failures
        )
        print_table((">Id", "Set aside (UTC)", "Queue", "Reason"), rows)
    else:
        note("nothing has been set aside")


@failures_command.command()
@click.argument("id", type=click.IntRange(1, 2**63 - 1))
def show(id: int) -> None:
    """Print one failure in full, with its message and the traceback of an error in your code."""
    if (failure := next(Failure.oldest_first([id]), None)) is None:
        raise BadInput(f"there is no failure {id}")
    for label, text in failure.as_json().items():
        if text:
            print_line(f"{label.capitalize()}:", bold=True)
            for line in str(text).splitlines():
                click.echo(" " * (2 + len(line) - len(line.lstrip(" "))) + printable(line))


@failures_command.command()
@ids_argument
@json_option
def retry(ids: tuple[int, ...], as_json: bool) -> None:
    """Queue these failures again, or all of them, for a worker to try."""
    from .. import actors  # noqa: F401 - listing failures needs none, but sending them does
    from ..operations.replay import replay

    done, refused = replay(Failure.oldest_first(ids or None))
    _report("retried", ids, done, refused, as_json)


@failures_command.command()
@ids_argument
@click.option("--all", "everything", is_flag=True, help="Drop every failure.")
@json_option
def drop(ids: tuple[int, ...], everything: bool, as_json: bool) -> None:
    """Delete failures for good."""
    if bool(ids) == everything:
        raise click.UsageError("either name ids or give --all")
    _report("dropped", ids, Failure.drop_many(ids or None), {}, as_json)


def _report(
    verb: str, asked: tuple[int, ...], done: list[int], refused: dict[int, str], as_json: bool
) -> None:
    missing = sorted(set(asked).difference(done, refused))
    for id in missing:
        complain(f"there is no failure {id}")
    for id, reason in refused.items():
        complain(f"failure {id}: {reason}")
    if as_json or click.get_current_context().parent.params["as_json"]:  # type: ignore[union-attr]
        print_json({verb: done})
    else:
        note(f"{len(done)} {'queued for a worker' if verb == 'retried' else verb}")
    sys.exit(1 if missing or refused else 0)
