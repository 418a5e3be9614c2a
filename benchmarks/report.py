"""Rows of figures, and the Markdown that they become."""

import platform
import subprocess
from importlib.metadata import version

import psutil
import psycopg

from tests.support import servers


def figure(value, unit=""):
    digits = f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:.3g}"
    return f"{digits} {unit}".strip()


def verdict(value, unit, at_least=None, at_most=None):
    if at_least is None and at_most is None:
        return ""
    met = value >= at_least if at_most is None else value <= at_most
    bound = f"≥ {figure(at_least)}" if at_most is None else f"≤ {figure(at_most)}"
    return f"{bound}{unit}: {'met' if met else '**missed**'}"


def versus(work, ours, peer, theirs, unit, *, inverse=False, **target):
    """The ratio is ours to theirs or, with `inverse`, theirs to ours."""
    ratio = theirs / ours if inverse else ours / theirs
    return {
        "Work": work,
        "bundlehub": figure(ours, unit),
        "Beside": f"{peer}: {figure(theirs, unit)}",
        "Ratio": f"{figure(ratio)}×{' less' if inverse else ''}",
        "Target": verdict(ratio, "×", **target),
    }


def alone(work, ours, unit="", **target):
    row = {"Work": work, "bundlehub": figure(ours, unit), "Beside": "", "Ratio": ""}
    return row | {"Target": verdict(ours, unit and f" {unit}", **target)}


def print_tables(rows):
    """A row is a dict, and one with other keys starts a new table. A string is a note."""
    columns = None
    for row in rows:
        if isinstance(row, str):
            print(f"\n{row}", flush=True)
            columns = None
            continue
        if list(row) != columns:
            columns = list(row)
            print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


def describe_machine():
    with psycopg.connect(servers.DATABASE_URL) as database, servers.connect_to_rabbitmq() as broker:
        postgres = database.info.parameter_status("server_version").split()[0]
        rabbitmq = broker._impl.server_properties["version"]
    git = subprocess.check_output(["git", "--version"], text=True).split()[2]
    packages = ", ".join(f"{name} {version(name)}" for name in ("dramatiq", "celery", "pika", "psycopg"))
    return (
        f"{psutil.cpu_count()} cores ({platform.machine()}), {psutil.virtual_memory().total / 2**30:.0f} GB,"
        f" {platform.system()}, load {psutil.getloadavg()[0]:.1f}. Python {platform.python_version()},"
        f" PostgreSQL {postgres}, RabbitMQ {rabbitmq}, git {git}, {packages}."
    )
