"""Prices and catalog entries: the newest wins, in whatever order they arrive."""

import json
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import peewee

from ...clock import to_moment
from ...stock.bodies import CATALOG_FIELDS, encode
from ..database import Model
from ..fields import Text
from ..sql import Key, lookup, place_json, run, upsert


class Price(Model):
    place = Key()
    sku = Key()
    currency = Key()
    price = Text()
    stamp = peewee.BigIntegerField()

    class Meta:
        primary_key = peewee.CompositeKey("sku", "place", "currency")

    @classmethod
    def apply(cls, place: str, updates: Sequence[Any]) -> dict[int, str]:
        """Apply quotes, under the place's lock. Of two with one stamp, the lower stands."""
        query = lookup("bundlehub_price", "t.sku, t.currency, t.price, t.stamp", "t.sku = given.sku", "sku")
        stored = run(query, list({(quote.sku,) for quote in updates}), place)
        best = {(sku, currency): (-stamp, Decimal(price), price) for sku, currency, price, stamp in stored}
        changed = {}
        for quote in updates:
            key, rank = (quote.sku, quote.currency), (-quote.stamp, quote.price, f"{quote.price:f}")
            if key not in best or rank < best[key]:
                best[key] = changed[key] = rank
        values = [(*key, text, -age) for key, (age, _, text) in changed.items()]
        run(upsert("bundlehub_price", ["sku", "currency"], ["price", "stamp#"]), place, values)
        return {}

    @classmethod
    def rows(cls, sku: str | None = None) -> Iterator[dict[str, Any]]:
        query = cls.select().order_by(cls.sku, cls.place, cls.currency)
        for row in (query if sku is None else query.where(cls.sku == sku)).iterator():
            price = {"price": row.price, "currency": row.currency, "at": to_moment(row.stamp).isoformat()}
            yield {"sku": row.sku, **place_json(row.place), **price}


class Product(Model):
    """`fields` maps each field to its own stamp and its JSON, so a late partial update fills only gaps."""

    place = Key()
    sku = Key()
    fields = Text()

    class Meta:
        primary_key = peewee.CompositeKey("sku", "place")

    @classmethod
    def apply(cls, place: str, updates: Sequence[Any]) -> dict[int, str]:
        """Apply entries, under the place's lock. Of two values with one stamp, the greater stands."""
        query = lookup("bundlehub_product", "t.sku, t.fields", "t.sku = given.sku", "sku")
        stored = run(query, list({(entry.sku,) for entry in updates}), place)
        products = {sku: json.loads(fields) for sku, fields in stored}
        for entry in updates:
            fields = products.setdefault(entry.sku, {})
            for name, value in entry.fields.items():
                offered = [entry.stamp, encode(value).decode()]
                fields[name] = max(fields.get(name, offered), offered)
        values = [(sku, encode(fields).decode()) for sku, fields in products.items()]
        run(upsert("bundlehub_product", ["sku"], ["fields"]), place, values)
        return {}

    @classmethod
    def rows(cls, sku: str | None = None) -> Iterator[dict[str, Any]]:
        query = cls.select().order_by(cls.sku, cls.place)
        for row in (query if sku is None else query.where(cls.sku == sku)).iterator():
            fields = json.loads(row.fields)
            entry = dict.fromkeys(CATALOG_FIELDS)
            entry |= {name: json.loads(text, parse_float=Decimal) for name, (_, text) in fields.items()}
            lists = {name: entry[name] or [] for name in ("images", "packaging")}
            at = to_moment(max(stamp for stamp, _ in fields.values())).isoformat()
            yield {"sku": row.sku, **place_json(row.place), **entry, **lists, "at": at}
