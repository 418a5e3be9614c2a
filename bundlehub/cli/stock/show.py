"""The commands that show stock, prices and catalog entries."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import click

from ...models.stock.decimals import encode
from ...models.stock.history import history
from ...stock.read import get_prices, get_products, get_stock, get_totals
from ...stock.records import Price, Product, Stock, Total
from ..output import json_option, print_json_array, print_table
from .rows import print_rows

Row = TypeVar("Row", bound=Stock | Total | Price | Product)

skus_argument = click.argument("skus", metavar="[SKU]...", nargs=-1)
city_option = click.option("--city", help="Only this city's locations.")
location_option = click.option("--location", help="Only this location: its name, or CITY.LOCATION.")
channel_option = click.option("--channel", help="Only this channel.")


@click.command()
@skus_argument
@city_option
@location_option
@click.option("--total", is_flag=True, help="Sum each SKU over the locations.")
@click.option("--history", "why", is_flag=True, help="List the counts and movements behind one SKU's stock.")
@json_option
def stock_command(
    skus: tuple[str, ...], total: bool, why: bool, as_json: bool, **filters: str | None
) -> None:
    if why:
        if len(skus) != 1 or total:
            raise click.UsageError("--history takes one SKU, and no --total")
        headers = ("At", "City", "Location", "Kind", "Id", ">Change", ">Quantity")
        print_rows(history(skus[0], **filters), headers, as_json, "No history.")
    elif total:
        _report(
            get_totals(skus or None, **filters),
            as_json,
            "stock",
            (">Quantity", ">Locations"),
            lambda row: (f"{row.quantity:f}", row.locations),
        )
    else:
        _report(
            get_stock(skus or None, **filters),
            as_json,
            "stock",
            ("City", "Location", ">Quantity"),
            lambda row: (row.city, row.location or row.channel, f"{row.quantity:f}"),
        )


@click.command()
@skus_argument
@city_option
@location_option
@channel_option
@click.option("--currency", help="Only this currency.")
@json_option
def prices_command(skus: tuple[str, ...], as_json: bool, **filters: str | None) -> None:
    _report(
        get_prices(skus or None, **filters),
        as_json,
        "prices",
        ("Place", ">Price", "Currency"),
        lambda row: (_place(row), f"{row.price:f}", row.currency),
    )


@click.command()
@skus_argument
@city_option
@location_option
@channel_option
@json_option
def products_command(skus: tuple[str, ...], as_json: bool, **filters: str | None) -> None:
    _report(
        get_products(skus or None, **filters),
        as_json,
        "products",
        ("Place", "Name", ">Images", "Packaging", "Other"),
        lambda row: (_place(row), row.name, len(row.images), _packaging(row), _attributes(row)),
    )


def _place(row: Price | Product) -> str | None:
    return f"{row.city}.{row.location}" if row.city else row.channel


def _packaging(row: Product) -> str:
    return ", ".join(f"{each.get('name', '?')} ({each.get('units', '?')})" for each in row.packaging)


def _attributes(row: Product) -> str:
    return ", ".join(f"{name}: {encode(value).decode()}" for name, value in row.attributes.items())


def _report(
    rows: Iterable[Row],
    as_json: bool,
    what: str,
    headers: Sequence[str],
    cells: Callable[[Row], Sequence[Any]],
) -> None:
    """Print JSON or a table. The table has the SKU, then the given headers and cells, then the time."""
    if as_json:
        # The json module cannot write a Decimal as a number.
        print_json_array(rows, lambda row: encode(row.as_json()).decode())
    else:
        lines = ((row.sku, *cells(row), f"{row.at.isoformat(' ')[:19]} UTC") for row in rows)
        print_table(("SKU", *headers, "At"), lines, empty=f"No {what}.")
