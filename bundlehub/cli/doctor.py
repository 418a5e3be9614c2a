"""`doctor`."""

import sys
from dataclasses import asdict

import click

from ..operations.doctor import examine
from ..settings import get_settings
from .output import json_option, print_json, print_table


@click.command("doctor")
@json_option
def doctor_command(as_json: bool) -> None:
    """It sends one read-only request to each, and exits with 1 if any fails."""
    results = examine(get_settings())
    if as_json:
        print_json([asdict(result) for result in results])
    else:
        rows = [(each.service, "ok" if each.ok else "FAILED", each.detail) for each in results]
        print_table(("Service", "Result", "Detail"), rows)
    sys.exit(0 if all(result.ok for result in results) else 1)
