"""The `bundlehub` command. Each subcommand's module is imported only when it runs."""

import importlib
import inspect
import logging
from contextlib import suppress
from typing import Any

import click

from ..errors import BundlehubError, SettingsError
from .output import complain, log_to_stderr

# name: (module, summary). The module holds a click command called NAME_command.
COMMANDS = {
    "demo": ("demo.command", "Run the whole product on sample data, with no network or server."),
    "add": ("bundles.indexing", "Index bundles now."),
    "update": ("bundles.indexing", "Refresh bundles."),
    "remove": ("bundles.indexing", "Take a bundle out of the catalogue, and keep it out."),
    "list": ("bundles.catalogue", "List the catalogue, best first."),
    "show": ("bundles.catalogue", "Show one bundle, by repository or package name."),
    "search": ("bundles.search", "Search the catalogue."),
    "rules": ("extensions", "List the rules of the score, or retire one of yours."),
    "upgrade": ("bundles.upgrade", "Plan an application's upgrade to a Symfony version."),
    "discover": ("bundles.nightly", "Find new bundles."),
    "schedule": ("bundles.nightly", "Run the nightly job, on its timetable or once now."),
    "queues": ("stock.queues", "List the queues that the settings generate."),
    "location": ("stock.location", "Rename, merge or drop a location, or accept its snapshot."),
    "publish": ("stock.publish", "Send one stock, price or catalog update, or a file of them."),
    "stock": ("stock.show", "Show stock by location."),
    "prices": ("stock.show", "Show prices by location."),
    "products": ("stock.show", "Show catalog entries by channel."),
    "doctor": ("doctor", "Try each configured service, and say what to change."),
    "status": ("status", "Show queues, workers, quota and the last night; exit 1 if unwell."),
    "metrics": ("status", "Print what `status` knows as Prometheus gauges."),
    "subscribers": ("extensions", "List the subscribers to events, or end a subscription."),
    "failures": ("failures", "List, retry or drop what was set aside."),
    "backup": ("backup", "Write the embedded database and the waiting messages to one file."),
    "restore": ("backup", "Go back to a backup."),
    "web": ("web", "Serve the site, its JSON API and the GitHub webhook."),
}
# These use the pipeline's broker.
SENDING = {"bundles.indexing", "bundles.nightly", "bundles.upgrade", "status", "failures", "web"}


def _load_the_hosts_broker() -> None:
    """One of `modules` may set the broker, and must do that before a command imports the actors."""
    from ..settings import get_settings

    # A command that needs the settings or the modules reports what is wrong with them. Others go on.
    with suppress(SettingsError):
        if get_settings().modules:
            from ..runtime.app import app

            app.import_modules()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, summary = COMMANDS[cmd_name]
        if module in SENDING:
            _load_the_hosts_broker()
        command: click.Command = getattr(
            importlib.import_module(f"{__name__}.{module}"), f"{cmd_name}_command"
        )
        command.help = f"{summary}\n\n{inspect.cleandoc(command.help or '')}"
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            from dramatiq.errors import BrokerConnectionError
            from dramatiq.middleware import MiddlewareError

            if not isinstance(error, BundlehubError | BrokerConnectionError | MiddlewareError):
                raise
            complain(str(error))
            ctx.exit(2 if isinstance(error, SettingsError | MiddlewareError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bundlehub")
@click.option("-v", "--verbose", is_flag=True, help="Show the log of the work that the command does itself.")
def main(verbose: bool) -> None:
    """Keep an index of Symfony bundles, and stock per location, fresh."""
    # A command reports each fault itself, in one line.
    logging.getLogger().addHandler(logging.NullHandler())
    if verbose:
        log_to_stderr(logging.INFO)
