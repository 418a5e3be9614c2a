"""The commands that show stock, prices and catalog entries."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import click

from ...models.stock.decimals import encode
from ...models.stock.history import history
from ...stock.read import get_prices, get_products, get_stock, get_totals, stored_prices
from ...stock.records import Price, Product, Stock, Total
from ..output import json_option, print_json_array, print_table
from .rows import print_rows

Row = TypeVar("Row", bound=Stock | Total | Price | Product)

skus_argument = click.argument("skus", metavar="[SKU]...", nargs=-1)


def _filter(name: str, help: str) -> Callable[[Any], Any]:
    """An option that may be repeated. Its value is None if it is not given."""
    return click.option(name, multiple=True, callback=lambda _, __, given: given or None, help=help)


city_option = _filter("--city", "Only this city's locations. Repeat it for several.")
location_option = _filter("--location", "Only this location: its name, or CITY.LOCATION.")
channel_option = _filter("--channel", "Only this channel.")


@click.command()
@skus_argument
@city_option
@location_option
@click.option("--total", is_flag=True, help="Sum each SKU over the locations.")
@click.option("--history", "why", is_flag=True, help="List the counts and movements behind one SKU's stock.")
@json_option
def stock_command(skus: tuple[str, ...], total: bool, why: bool, as_json: bool, **filters: Any) -> None:
    if why:
        if len(skus) != 1 or total:
            raise click.UsageError("--history takes one SKU, and no --total")
        headers = ("At", "City", "Location", "Kind", "Id", ">Change", ">Quantity")
        places = {f"{row.city}.{row.location}" for row in get_stock(skus, **filters)}
        print_rows(history(skus[0], places), headers, as_json, "No history.")
    elif total:
        _report(
            get_totals(skus or None, **filters),
            as_json,
            "stock",
            (">Quantity", ">Available", ">Locations"),
            lambda row: (f"{row.quantity:f}", f"{row.available:f}", row.locations),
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
@_filter("--currency", "Only this currency.")
@click.option("--at", help="The prices at this time or date, instead of now.")
@click.option("--quantity", help="The prices for a buyer of this many units, instead of one.")
@click.option("--price-list", help="The prices for a buyer who has this list. With --all, only this list.")
@click.option("--all", "everything", is_flag=True, help="Every stored price, of any list, tier and time.")
@json_option
def prices_command(
    skus: tuple[str, ...],
    at: str | None,
    quantity: str | None,
    everything: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    if not everything:
        rows: Iterable[Price] = get_prices(skus or None, at=at, quantity=quantity or 1, **filters)
    elif at or quantity:
        raise click.UsageError("--all lists every time and tier, so it takes no --at or --quantity")
    else:
        rows = stored_prices(skus or None, **filters)
    # The table of plain prices has no column for conditions.
    width = 4 if everything or at or quantity or filters["price_list"] else 3
    _report(
        rows,
        as_json,
        "prices",
        ("Place", ">Price", "Currency", "Conditions")[:width],
        lambda row: (_place(row), f"{row.price:f}", row.currency, _conditions(row))[:width],
    )


@click.command()
@skus_argument
@city_option
@location_option
@channel_option
@json_option
def products_command(skus: tuple[str, ...], as_json: bool, **filters: Any) -> None:
    _report(
        get_products(skus or None, **filters),
        as_json,
        "products",
        ("Place", "Name", ">Images", "Packaging", "Other"),
        lambda row: (_place(row), row.name, len(row.images), _packaging(row), _attributes(row)),
    )


def _place(row: Price | Product) -> str | None:
    return f"{row.city}.{row.location}" if row.city else row.channel


def _conditions(row: Price) -> str:
    return ", ".join(f"{name}: {value}" for name, value in row.conditions().items())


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
