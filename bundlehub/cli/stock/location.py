"""The commands for a warehouse that changes."""

import sys

import click

from ...errors import BadInput
from ...settings import get_settings
from ...stock.queues import rename as renaming
from ...stock.queues.topology import topology_of
from ..output import note, print_line


@click.group()
def location_command() -> None:
    """Change the settings file first. Names are CITY.LOCATION. Workers and publishers can go on running."""


@location_command.command()
@click.argument("old")
@click.argument("new")
def rename(old: str, new: str) -> None:
    """Move all that OLD has to NEW, which is the same warehouse."""
    refused = renaming.rename(topology_of(get_settings()), old, new)
    print_line(f"Renamed {old} to {new}. What is still sent to {old} is passed on.")
    if refused:
        note(f"warning: {refused} set aside where the two names' messages disagree; see: bundlehub failures")


@location_command.command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="INTO")
def merge(source: str, target: str) -> None:
    """Add the stock of FROM to that of INTO."""
    renaming.merge(topology_of(get_settings()), source, target)
    print_line(f"Merged {source} into {target}. What is still sent to {source} is kept.")


@location_command.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def drop(name: str, yes: bool) -> None:
    """Delete its stock, prices and history for good."""

    def confirm() -> None:
        if yes:
            return
        if not sys.stdin.isatty():
            raise BadInput(f"this deletes the stock, prices and history of {name} for good; add --yes")
        click.confirm(f"Delete the stock, prices and history of {name} for good?", abort=True, err=True)

    renaming.drop(topology_of(get_settings()), name, confirm)
    print_line(f"Dropped {name}. What is still sent to it is kept.")


@location_command.command("accept-snapshot")
@click.argument("name")
def accept_snapshot(name: str) -> None:
    """Apply a snapshot that waits because it would zero most of the location."""
    renaming.accept_snapshot(topology_of(get_settings()), name)
    print_line(f"Applied the snapshot of {name}.")
