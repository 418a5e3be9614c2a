"""The `bundlehub` command. Each subcommand's module is imported only when it runs."""

import importlib
import inspect
import logging
from contextlib import suppress
from typing import Any

import click

from ..errors import BundlehubError, SettingsError
from .modules import import_modules
from .output import complain, log_to_stderr

# Each entry is name: (module, summary). The module holds a click command called NAME_command.
BUNDLE_COMMANDS = {
    "demo": ("demo.command", "Run the whole product on sample data, with no network or server."),
    "add": ("bundles.add_update_remove", "Index bundles now."),
    "update": ("bundles.add_update_remove", "Refresh bundles."),
    "remove": ("bundles.add_update_remove", "Take a bundle out of the catalogue, and keep it out."),
    "list": ("bundles.list_and_show", "List the catalogue, best first."),
    "show": ("bundles.list_and_show", "Show one bundle, by repository or package name."),
    "search": ("bundles.search", "Search the catalogue."),
    "rules": ("extensions", "List the rules of the score, or retire one of yours."),
    "apps": ("bundles.apps", "List, add or remove the applications that are followed."),
    "upgrade": ("bundles.upgrade", "Plan an application's upgrade to a Symfony version."),
    "discover": ("bundles.nightly", "Find new bundles."),
    "schedule": ("bundles.nightly", "Run the nightly job, on its timetable or once now."),
}
STOCK_COMMANDS = {
    "queues": ("stock.queues", "List the queues that the settings generate."),
    "location": ("stock.location", "Rename, merge or drop a location, or accept its snapshot."),
    "publish": ("stock.publish", "Send one stock, price or catalog update, or a file of them."),
    "stock": ("stock.show", "Show stock by location."),
    "prices": ("stock.show", "Show prices by location."),
    "products": ("stock.show", "Show catalog entries by channel."),
}
SHARED_COMMANDS = {
    "doctor": ("doctor", "Try each configured service, and say what to change."),
    "status": ("status", "Show queues, workers and what needs attention; exit 1 if unwell."),
    "metrics": ("status", "Print what `status` knows as Prometheus gauges."),
    "subscribers": ("extensions", "List the subscribers to events, or end a subscription."),
    "failures": ("failures", "List, retry or drop what was set aside."),
    "backup": ("backup", "Write the embedded database and the waiting messages to one file."),
    "restore": ("backup", "Go back to a backup."),
    "web": ("web", "Serve the site and its JSON API."),
}
COMMANDS = BUNDLE_COMMANDS | STOCK_COMMANDS | SHARED_COMMANDS

# Every other command starts by importing the user's `modules`. `demo` has settings of its own, and
# `status` imports them itself, since `status --live` can often do without.
STARTS_WITHOUT_MODULES = ("demo", "status")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from ..halves import has_bundles

        with suppress(SettingsError):
            import_modules()
        return [name for name in COMMANDS if name not in BUNDLE_COMMANDS or has_bundles()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from ..halves import require_bundles

        if cmd_name not in COMMANDS:
            return None
        if cmd_name not in STARTS_WITHOUT_MODULES:
            import_modules()
            if cmd_name in BUNDLE_COMMANDS:
                require_bundles(f"`bundlehub {cmd_name}`")
        module, summary = COMMANDS[cmd_name]
        command: click.Command = getattr(
            importlib.import_module(f"{__name__}.{module}"), f"{cmd_name}_command"
        )
        command.help = f"{summary}\n\n{inspect.cleandoc(command.help or '')}"
        return command

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        names = self.list_commands(ctx)
        bundles = "an index of Symfony bundles, and stock per location,"
        self.help = f"Keep {bundles if BUNDLE_COMMANDS.keys() & names else 'stock per location'} fresh."
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)
        with formatter.section("Commands"):  # From the table, since click would import every command.
            formatter.write_dl([(name, COMMANDS[name][1]) for name in names])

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
    # A command reports each fault itself, in one line, so the log is silent unless it is asked for.
    logging.getLogger().addHandler(logging.NullHandler())
    if verbose:
        log_to_stderr(logging.INFO)
