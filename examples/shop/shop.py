"""A shop that shows availability and hides what sells out. It has a Redis broker and a database of its own.

In this folder, with `pip install fastapi uvicorn redis`:

    dramatiq bundlehub.actors &   # stores what the warehouses send
    dramatiq shop &               # the shop's own worker, on Redis
    uvicorn shop:app &
    bundlehub publish inventory.san_jose.wh_1 '{"sku": "MUG", "quantity": 0}'
    curl http://127.0.0.1:8000/articles
"""

import os
import sqlite3
from contextlib import closing
from decimal import Decimal
from typing import Any

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from fastapi import FastAPI, HTTPException

import bundlehub

ARTICLES = {"MUG": "Enamel mug", "TEA": "Green tea"}

dramatiq.set_broker(
    RedisBroker(url=os.environ.get("SHOP_REDIS_URL"), namespace=os.environ.get("SHOP_NAMESPACE", "shop"))
)
app = FastAPI()


@app.get("/articles")
def articles() -> dict[str, Decimal]:
    """How many there are of each article that is on show, in one query for all of them."""
    hidden = {sku for (sku,) in query("SELECT sku FROM hidden")}
    return {total.sku: total.available for total in bundlehub.get_totals(ARTICLES.keys() - hidden)}


@app.get("/articles/{sku}")
def availability(sku: str) -> list[bundlehub.Stock]:
    """The warehouses that have it."""
    if sku not in articles():
        raise HTTPException(404)
    return [row for row in bundlehub.get_stock(sku) if row.quantity > 0]


@bundlehub.on("stock.out", "stock.back")
def show_or_hide(event: bundlehub.Event) -> None:
    """The event is about one warehouse, so all of them decide. That also makes a repeat harmless."""
    sku = event.data["sku"]
    total = bundlehub.get_totals(sku).first()
    if total and total.available:
        query("DELETE FROM hidden WHERE sku = ?", sku)
    elif sku in ARTICLES and query("INSERT OR IGNORE INTO hidden VALUES (?) RETURNING sku", sku):
        tell_purchasing.send(sku)


@dramatiq.actor
def tell_purchasing(sku: str) -> None:
    print(f"{ARTICLES[sku]} has sold out", flush=True)


def query(sql: str, *parameters: str) -> list[Any]:
    with closing(sqlite3.connect("shop.sqlite3")) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS hidden (sku TEXT PRIMARY KEY)")
        return connection.execute(sql, parameters).fetchall()
