"""Gives each SKU with accents its composed spelling, and joins the rows that several spellings had."""

import json
import logging
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Context, Decimal
from functools import reduce
from hashlib import blake2b
from typing import Any

import msgspec
from peewee import SQL, Table

from ..engines import Engine, Postgres

log = logging.getLogger("bundlehub")
_add = Context(prec=60).add

Row = dict[str, Any]


def migrate(database: Engine) -> None:
    movements = Table("bundlehub_movement").bind(database)

    def join_stock(old: Row, new: Row | None, sku: str) -> Row:
        _move_movements(movements, old["place"], old["sku"], sku)
        return old if new is None else _joined_stock(old, new, movements)

    _respell(database, "stock", join_stock)
    _respell(database, "price", _newer)
    _respell(database, "shared", _newer)
    _respell(database, "product", _joined_product)
    _respell_waiting_parts(Table("bundlehub_part").bind(database))


def _composed(sku: str) -> str:
    return unicodedata.normalize("NFC", sku)


def _respell(database: Engine, name: str, join: Callable[[Row, Row | None, str], Row]) -> None:
    """`join` gets a row with another spelling, and the row with the composed one if there is any."""
    table = Table(f"bundlehub_{name}").bind(database)
    key = [column for column in database.get_primary_keys(f"bundlehub_{name}") if column != "sku"]
    size = "octet_length(sku)" if isinstance(database, Postgres) else "length(CAST(sku AS BLOB))"
    not_ascii = table.select(table.c.sku).distinct().where(SQL(f"{size} > length(sku)"))
    for (spelling,) in sorted(not_ascii.tuples()):
        if (sku := _composed(spelling)) == spelling:
            continue
        for old in _rows(table, sku=spelling):
            where = {column: old[column] for column in key}
            row = join(old, next(_rows(table, sku=sku, **where), None), sku) | {"sku": sku}
            table.delete().where(table.c.sku.in_([sku, spelling]), *_equal(table, where)).execute()
            table.insert({getattr(table.c, column): value for column, value in row.items()}).execute()


def _equal(table: Table, values: Row) -> list[Any]:
    return [getattr(table.c, column) == value for column, value in values.items()]


def _rows(table: Table, **values: Any) -> Iterator[Row]:
    return iter(list(table.select(SQL("*")).where(*_equal(table, values)).dicts()))


def _newer(old: Row, new: Row | None, sku: str) -> Row:
    return old if new is None or old["stamp"] > new["stamp"] else new


def _joined_product(old: Row, new: Row | None, sku: str) -> Row:
    """Each field is a list that starts with its stamp."""
    if new is None:
        return old
    fields = json.loads(old["fields"])
    for name, value in json.loads(new["fields"]).items():
        if name not in fields or value[0] >= fields[name][0]:
            fields[name] = value
    return new | {"fields": json.dumps(fields), "deleted": min(old["deleted"], new["deleted"])}


def _move_movements(table: Table, place: str, spelling: str, sku: str) -> None:
    """A movement that came under both spellings counts once. Two that only share an id both stay."""
    known = {row["id"]: Decimal(row["change"]) for row in _rows(table, place=place, sku=sku)}
    old = {"place": place, "sku": spelling}
    for row in _rows(table, **old) if known else ():
        if (name := row["id"]) in known:
            this = _equal(table, old | {"id": name})
            if known[name] == Decimal(row["change"]):
                table.delete().where(*this).execute()
            else:
                table.update({table.c.id: f"{name} ({ascii(spelling)})"}).where(*this).execute()
    table.update({table.c.sku: sku}).where(*_equal(table, old)).execute()


def _joined_stock(old: Row, new: Row, movements: Table) -> Row:
    """The later count holds, with the movements of both spellings that came after it."""
    earlier, later = (old, new) if old["counted_at"] <= new["counted_at"] else (new, old)
    counted_at, folded_until = later["counted_at"], later["folded_until"]
    counted, baseline = Decimal(later["counted"]), Decimal(later["baseline"])
    if earlier["counted_at"] == counted_at:
        # A snapshot that listed one spelling has counted the other as zero.
        if Decimal(earlier["counted"]) != counted:
            counted = _add(counted, Decimal(earlier["counted"]))
        baseline = _add(baseline, Decimal(earlier["baseline"]))
        folded_until = max(folded_until, earlier["folded_until"])
    elif earlier["folded_until"] > counted_at:
        log.warning(
            "%r had two spellings at %s. Old movements of one, which add up to %s, cannot be placed before or"
            " after the count of the other, and are left out; send a new count.",
            *(new["sku"], new["place"], earlier["baseline"]),
        )
    rows = _rows(movements, place=new["place"], sku=new["sku"])
    moved = reduce(_add, (Decimal(row["change"]) for row in rows if row["stamp"] > counted_at), baseline)
    return later | {
        "counted": f"{counted:f}",
        "moved": f"{moved:f}",
        "baseline": f"{baseline:f}",
        "folded_until": folded_until,
        "moved_at": max(old["moved_at"], new["moved_at"]),
        "undated_at": max(old["undated_at"], new["undated_at"]),
        "counts": f"~ {counted_at}:{counted:f}" if counted_at >= 0 else "",  # The history starts there.
    }


def _respell_waiting_parts(table: Table) -> None:
    waiting = table.select(table.c.place, table.c.snapshot, table.c.part).where(table.c.counts.is_null(False))
    for key in list(waiting.dicts()):
        old = json.loads(next(_rows(table, **key))["counts"])
        if (new := [[_composed(sku), quantity] for sku, quantity in old]) != old:
            text = msgspec.json.encode(new)
            values = {
                table.c.counts: text.decode(),
                table.c.digest: blake2b(text, digest_size=16).hexdigest(),
            }
            table.update(values).where(*_equal(table, key)).execute()
