"""`python -m benchmarks [NAME…] [--quick]` prints Markdown tables."""

import importlib
import signal
import time
from pathlib import Path

import click
import psutil

from .harness import Options
from .report import describe_machine, print_tables

NAMES = (
    "index",
    "checkout",
    "night",
    "stock",
    "events",
    "replay",
    "snapshot",
    "shop",
    "latency",
    "idle",
    "commands",
    "search",
    "memory",
    "listings",
    "tenfold",
    "growth",
    "scaling",
    "backlog",
    "requests",
    "upgrade",
    "joint_upgrade",
)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--quick", is_flag=True, help="One run at small sizes, to see that it works.")
@click.option(
    "--repositories",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder with the real bundles, as OWNER/NAME.git.",
)
@click.option(
    "--applications",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder of real applications; see `python -m tests.plans applications --help`.",
)
def main(names, quick, repositories, applications):
    """Run these benchmarks, or all. They need RabbitMQ and PostgreSQL, found as the tests find them."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that workers and queues are cleared away.
    print(describe_machine())
    for name in names or NAMES:
        benchmark = importlib.import_module(f"benchmarks.{name}")
        print(f"\n### {name}\n\n{benchmark.__doc__.splitlines()[0]}", flush=True)
        started = time.monotonic()
        psutil.cpu_times_percent()
        print_tables(benchmark.run(Options(quick, repositories, applications)))
        seconds, stolen = time.monotonic() - started, psutil.cpu_times_percent().steal
        print(
            f"\nThat took {seconds:.0f} s. Other virtual machines took {stolen:.0f}% of the CPU.", flush=True
        )


main()
