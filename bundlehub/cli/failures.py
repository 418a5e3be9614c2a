"""`failures`, and its subcommands `show`, `retry` and `drop`."""

import sys
from collections.abc import Iterator
from itertools import chain

import click

from ..chunks import chunks_by_size
from ..errors import BadInput
from ..models.queues.causes import Cause, cause_of, causes
from ..models.queues.failures import Failure
from ..redaction import printable
from .output import complain, json_option, note, print_json, print_json_array, print_line, print_table

ids_argument = click.argument("ids", metavar="[ID...]", nargs=-1, type=click.IntRange(1, 2**63 - 1))
like_option = click.option(
    "--like",
    type=click.IntRange(1, 2**63 - 1),
    metavar="ID",
    help="All that have the same cause as this one.",
)
IDS_AT_A_TIME = 5000


@click.group("failures", invoke_without_command=True)
@click.option("--all", "everything", is_flag=True, help="List each failure of a flood too.")
@json_option
@click.pass_context
def failures_command(context: click.Context, everything: bool, as_json: bool) -> None:
    """Nothing here expires. --json adds each message's body, and the traceback of an error in your code."""
    if context.invoked_subcommand:
        return
    failures = Failure.oldest_first()
    if as_json:
        print_json_array(failure.as_json() for failure in failures)
    elif not everything and (found := causes()) and any(cause.is_flood for cause in found):
        print_table((">Id", ">Count", "Set aside (UTC)", "Queue", "Reason"), _grouped(found))
        note("Failures with one cause are listed once; `retry --like ID` and `drop --like ID` take them all.")
    elif Failure.total():
        rows = (
            (each.id, f"{each.failed_at:%Y-%m-%dT%H:%M:%S}", each.queue, each.reason) for each in failures
        )
        print_table((">Id", "Set aside (UTC)", "Queue", "Reason"), rows)
    else:
        note("nothing has been set aside")


def _grouped(found: list[Cause]) -> Iterator[tuple[int, int, str, str, str]]:
    for cause in found:
        if cause.is_flood:
            yield (
                cause.ids[0],
                len(cause.ids),
                f"{cause.failed_at:%Y-%m-%dT%H:%M:%S}",
                cause.where,
                cause.reason,
            )
            continue
        for each in Failure.oldest_first(cause.ids):
            yield each.id, 1, f"{each.failed_at:%Y-%m-%dT%H:%M:%S}", each.queue, each.reason


def _one(id: int) -> Failure:
    if (failure := next(Failure.oldest_first([id]), None)) is None:
        raise BadInput(f"there is no failure {id}")
    return failure


def _selections(ids: tuple[int, ...], like: int | None) -> list[list[int] | None]:
    """Return the chosen ids, in lists that fit into a query. None stands for all."""
    if like is None:
        return [list(ids) or None]
    key = cause_of(_one(like).reason)
    alike = {id for cause in causes() if cause.key == key for id in cause.ids}
    return [*chunks_by_size(sorted(alike.union(ids)), lambda id: 1, IDS_AT_A_TIME)]


@failures_command.command()
@click.argument("id", type=click.IntRange(1, 2**63 - 1))
def show(id: int) -> None:
    """Print one failure in full, with its message and the traceback of an error in your code."""
    for label, text in _one(id).as_json().items():
        if text:
            print_line(f"{label.capitalize()}:", bold=True)
            for line in str(text).splitlines():
                click.echo(" " * (2 + len(line) - len(line.lstrip(" "))) + printable(line))


@failures_command.command()
@ids_argument
@like_option
@json_option
def retry(ids: tuple[int, ...], like: int | None, as_json: bool) -> None:
    """Queue these failures again, or all of them, for a worker to try."""
    from .. import actors  # noqa: F401 - listing failures needs none, but sending them does
    from ..operations.retrying import retry_failures

    done, refused = retry_failures(chain.from_iterable(map(Failure.oldest_first, _selections(ids, like))))
    _report("retried", ids, done, refused, as_json)


@failures_command.command()
@ids_argument
@click.option("--all", "everything", is_flag=True, help="Drop every failure.")
@like_option
@json_option
def drop(ids: tuple[int, ...], like: int | None, everything: bool, as_json: bool) -> None:
    """Delete failures for good."""
    if bool(ids or like) == everything:
        raise click.UsageError("either name ids or give --all")
    dropped = [id for some in _selections(ids, like) for id in Failure.drop_many(some)]
    _report("dropped", ids, dropped, {}, as_json)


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
