"""`demo`: the real actors on sample data, in a home of its own that is deleted afterwards."""

import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ...clock import now
from ...composer.symfony import latest_long_term
from ...settings import get_settings
from ..output import json_option, note, print_line, print_table
from ..web import listen, port_option


@click.command("demo")
@click.option("--web", is_flag=True, help="Serve the site on the sample data, until Ctrl-C.")
@port_option
@json_option
def demo_command(web: bool, port: int, as_json: bool) -> None:
    """Your own settings and catalogue are left alone."""
    if web and as_json:
        raise click.UsageError("--web does not go with --json")
    with _scratch_home() as folder:
        serve = listen("127.0.0.1", port) if web else None
        # The actors bind to the settings when they are imported, so not before now.
        from ...actors import app
        from ...bundles.applications.read import find_applications
        from ...bundles.read import find_bundles, read_bundle
        from ...models.bundles.lookups import must_find
        from ...models.stock.decimals import encode
        from ...upgrade import followed_applications, plan_upgrades
        from ..bundles.add_update_remove import wait_for_bundles
        from ..bundles.apps import print_applications
        from ..bundles.list_and_show import ROW_KEYS, print_bundle, print_bundles
        from ..bundles.upgrade import print_tables
        from . import applications, bundles, history, stock

        with app.local_worker():
            repositories = folder / "repositories"
            wait_for_bundles(bundles.add_samples(repositories) + applications.add_applications(repositories))
            rows = stock.run()
            if serve:
                history.invent_history()
                note("the stars, the score history and the advisory are made up")
                print_line(f"the operator's password: {get_settings().web.operator_password}")
                serve()
                return
        listed, rejected = (
            [{key: each[key] for key in ROW_KEYS} for each in found]
            for found in (find_bundles(), find_bundles(status="rejected"))
        )
        if as_json:
            followed = [each.as_json() for each in find_applications()]
            shown = {"bundles": listed, "rejected": rejected, "applications": followed, "stock": rows}
            click.echo(encode(shown).decode())
            return
        print_line("$ bundlehub list    # generated repositories, with made-up stars", bold=True)
        print_bundles(listed)
        for row in rejected:
            print_line(f"{row['name']} is not a bundle: {must_find(row['name'], get_settings()).rejection}")
        print_line()
        print_line(f"$ bundlehub show {listed[0]['package']}", bold=True)
        print_bundle(read_bundle(must_find(listed[0]["name"], get_settings())).as_json())
        print_line()
        print_line("$ bundlehub apps    # with a made-up advisory", bold=True)
        print_applications(find_applications())
        print_line()
        target = latest_long_term(now().date())
        print_line(f"$ bundlehub upgrade --all --to {target}", bold=True)
        print_tables(plan_upgrades(followed_applications(), target, get_settings()))
        print_line("$ bundlehub stock    # after shuffled and repeated messages", bold=True)
        columns = ("sku", "city", "location", "quantity")
        print_table(("SKU", "City", "Location", ">Quantity"), ([row[c] for c in columns] for row in rows))


@contextmanager
def _scratch_home() -> Iterator[Path]:
    from . import composer_repository
    from .stock import SETTINGS

    with (
        tempfile.TemporaryDirectory(prefix="bundlehub-demo-", ignore_cleanup_errors=True) as name,
        composer_repository.serving() as url,
    ):
        folder = Path(name)
        settings = {**SETTINGS, "home": name, "web": {"operator_password": secrets.token_urlsafe(9)}}
        settings["search_model"] = "none"  # The demo downloads nothing.
        settings |= {"composer_repositories": [url], "own_packages": ["acme/*"]}
        (folder / "bundlehub.yml").write_text(json.dumps(settings))  # JSON is YAML too.
        for variable in [
            each for each in os.environ if each.startswith("BUNDLEHUB_") or each == "GITHUB_TOKEN"
        ]:
            del os.environ[variable]
        os.environ["BUNDLEHUB_CONFIG"] = str(folder / "bundlehub.yml")
        get_settings.cache_clear()
        yield folder
