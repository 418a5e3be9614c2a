"""The commands that show stock, prices and catalog entries."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import click

from ..models.stock import Price, Product, Stock
from ..stock.bodies import encode
from .output import json_option, print_line, print_table

sku_argument = click.argument("sku", required=False)


@click.command()
@sku_argument
@json_option
def stock_command(sku: str | None, as_json: bool) -> None:
    rows: Iterable[dict[str, Any]] = Stock.rows(sku)
    if not as_json:
        rows = (row | {"quantity": f"{Decimal(row['quantity']):f}"} for row in rows)
    _report(rows, as_json, "stock", ["SKU", "City", "Location", ">Quantity", "At"])


@click.command()
@sku_argument
@json_option
def prices_command(sku: str | None, as_json: bool) -> None:
    _report(
        Price.rows(sku), as_json, "prices", ["SKU", "City", "Location", "Channel", ">Price", "Currency", "At"]
    )


@click.command()
@sku_argument
@json_option
def products_command(sku: str | None, as_json: bool) -> None:
    rows: Iterable[dict[str, Any]] = Product.rows(sku)
    if not as_json:
        rows = (row | {"images": len(row["images"]), "packaging": _packaging(row)} for row in rows)
    _report(
        rows,
        as_json,
        "products",
        ["SKU", "City", "Location", "Channel", "Name", ">Images", "Packaging", "At"],
    )


def _packaging(row: dict[str, Any]) -> str:
    return ", ".join(f"{each.get('name', '?')} ({each.get('units', '?')})" for each in row["packaging"])


def _report(rows: Iterable[dict[str, Any]], as_json: bool, what: str, headers: list[str]) -> None:
    if as_json:
        # The json module cannot write a Decimal as a number; it only escapes what a terminal might obey.
        text = f"[{','.join(encode(row).decode() for row in rows)}]"
        click.echo(re.sub("[^ -~]+", lambda found: json.dumps(found[0])[1:-1], text))
    elif table := [row | {"at": f"{row['at'][:19].replace('T', ' ')} UTC"} for row in rows]:
        keys = {header: header.lstrip(">").lower() for header in headers}
        keys = {header: key for header, key in keys.items() if any(key in row for row in table)}
        print_table(list(keys), ([row.get(key) for key in keys.values()] for row in table))
    else:
        print_line(f"No {what}.")
