"""The long checks of the upgrade plan against real Composer. Each exits with 1 if it disagrees."""

import os
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bundlehub.settings import get_settings
from tests.support.composer_repository import ComposerRepository
from tests.support.http import serve

from . import applications, estates, universes

main = click.Group(help=__doc__)


@contextmanager
def installation(repository):
    with TemporaryDirectory() as scratch, serve(repository) as url:
        Path(scratch, "bundlehub.yml").write_text(f"home: home\npackagist_url: {url}\n")
        for name in [name for name in os.environ if name.startswith("BUNDLEHUB_")]:
            del os.environ[name]
        os.environ["BUNDLEHUB_CONFIG"] = str(Path(scratch, "bundlehub.yml"))
        yield get_settings(), Path(scratch, "application")


def report(faults, place):
    for fault in faults:
        print(f"WRONG: {place}: {fault}", flush=True)
    return len(faults)


@main.command("applications")
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("cases", nargs=-1, metavar="[NAME:TARGET]...")
def check_applications(folder, cases):
    """Plan each FOLDER/NAME/composer.lock, by default to 7.4.

    FOLDER/universe.json.gz holds the releases to serve, as {"components": [NAME, ...], "packages": {NAME:
    {VERSION: {"require": ...}}}}.
    """
    repository, components = applications.repository_for(folder)
    wrong = 0
    with installation(repository) as (settings, scratch):
        for case in cases or [f"{each.name}:7.4" for each in applications.snapshots(folder)]:
            name, target = case.split(":")
            held = applications.held(repository, components, target)
            wrong += report(applications.check(folder / name, target, held, settings, scratch), case)
    sys.exit(bool(wrong))


@main.command("random")
@click.argument("first", type=int)
@click.argument("last", type=int)
def check_random(first, last):
    """Plan in the random universes with the seeds from FIRST to LAST."""
    repository, wrong, complete = ComposerRepository(), 0, 0
    with installation(repository) as (settings, scratch):
        for seed in range(first, last + 1):
            solved, faults = universes.disagreements(seed, repository, settings, scratch)
            wrong, complete = wrong + report(faults, f"seed {seed}"), complete + solved
    print(f"{last - first + 1} universes, {complete} with a complete plan, {wrong} disagreements")
    sys.exit(bool(wrong))


@main.command("estates")
@click.argument("first", type=int)
@click.argument("last", type=int)
def check_estates(first, last):
    """Make one plan for each random company's applications, with the seeds from FIRST to LAST."""
    repository, wrong, seen = ComposerRepository(), 0, Counter()
    with installation(repository) as (settings, scratch):
        for seed in range(first, last + 1):
            plan, faults = estates.disagreements(seed, repository, settings, scratch)
            wrong += report(faults, f"seed {seed}")
            seen.update(each.state for each in plan.applications)
            seen.update("releases in a circle" if each.circle else "other releases" for each in plan.releases)
    print(f"{last - first + 1} estates, {wrong} disagreements: {dict(sorted(seen.items()))}")
    sys.exit(bool(wrong))


main()
