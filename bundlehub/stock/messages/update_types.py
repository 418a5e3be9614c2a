"""The built-in types of update: the fields of each, and how their values are checked.

To add a field, list it in its type at the end of this file, and read it in that type's function. Messages,
mappings, files and the command line then know it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal
from zoneinfo import ZoneInfo

from ...errors import BadInput
from ...models.stock.decimals import encode
from ...models.stock.updates import Count, Move, PriceUpdate, ProductUpdate, Update
from .price_terms import read_period, read_price_list, read_tier
from .values import Missing, quote, read_flag, read_key, read_number, read_time, split_list

#: Values under our field names.
Given = dict[str, Any]

#: These describe the product, or say who wrote the update and why, so no value of theirs changes a number.
#: A name that is missing here costs a line of settings. One that is here wrongly costs a wrong number.
HARMLESS = frozenset(
    (
        *("name", "title", "description", "productname", "itemname", "brand"),
        *("barcode", "gtin", "ean", "upc", "isbn"),
        *("note", "notes", "comment", "comments", "remark", "remarks", "user", "countedby"),
        *("ref", "reference", "orderref", "orderid", "orderno", "ordernumber"),
        *("specversion", "datacontenttype", "dataschema", "traceparent"),  # From CloudEvents.
    )
)
#: A movement changes the stock by the same amount whichever of these it concerns.
HARMLESS_IN_A_MOVEMENT = frozenset(("lot", "batch", "serial", "bin"))
_TIME_SYNONYMS = dict.fromkeys(("timestamp", "datetime", "date", "time"), "at")


@dataclass(frozen=True)
class UpdateType:
    #: Our fields, each with the kind of its value, which says how a table's cell is read.
    fields: dict[str, Literal["key", "number", "time", "list", "text"]]
    #: Checks the values. It also takes the zone of local times, `counted`, and an id to fall back on.
    read: Callable[[Given, ZoneInfo | None, str | None, str | None], Update]
    #: An update has one of these, or else it is empty.
    amounts: tuple[str, ...] = ()
    #: In a table, the cell `null` stands for JSON's null in these fields.
    nullable: tuple[str, ...] = ()
    synonyms: dict[str, str] = field(default_factory=dict)
    harmless: frozenset[str] = HARMLESS
    #: Whether it stores the fields that are not ours. If so, we ask only about those in `not_kept`.
    keeps_others: bool = False
    not_kept: tuple[str, ...] = ()


def _stock(given: Given, zone: ZoneInfo | None, counted: str | None, default_id: str | None) -> Update:
    sku, at = read_key(given.get("sku"), "sku"), given.get("at")
    quantity, change = given.get("quantity"), given.get("change")
    if (quantity is None) == (change is None):
        rule = "a count has the first, a movement the second"
        if change is None:
            raise Missing(f'the body lacks "quantity" or "change"; {rule}', "quantity")
        raise BadInput(f'the body has both "quantity" and "change"; {rule}')
    if at is not None:
        at = read_time(at, zone, counted if change is None else "noon")
    if change is None:
        count = Count(sku, at, at or 0, read_number(quantity, "quantity"))
        if at is not None and type(name := given.get("id")) in (str, int):
            count.sent_as = ascii(str(name))
        return count
    if (name := given.get("id")) is None and not (name := default_id):
        raise Missing('the movement lacks "id", so a repeat of it could not be told from a new one', "id")
    return Move(sku, at, at or 0, read_number(change, "change"), read_key(name, "id"))


def _price(given: Given, zone: ZoneInfo | None, counted: str | None, default_id: str | None) -> Update:
    sku, at = _sku_and_time(given, zone)
    # Only an explicit null ends a price. One that is missing or empty is a mistake.
    price = None if given.get("price", "") is None else read_number(given.get("price"), "price")
    currency = read_key(given.get("currency"), "currency")
    if price is not None and price < 0:
        raise BadInput(f'"price" is negative: {price}')
    if not (len(currency) == 3 and currency.isascii() and currency.isalpha()):
        raise BadInput(f'"currency" must be a three-letter code such as USD, not {quote(currency)}')
    update = PriceUpdate(sku, at, at or 0, None if price is None else price.copy_abs(), currency.upper())
    if "price_list" in given:
        update.price_list = read_price_list(given["price_list"])
    if "min_quantity" in given:
        update.min_quantity = read_tier(given["min_quantity"])
    if "valid_from" in given or "valid_to" in given:
        update.valid_from, update.valid_to = read_period(given.get("valid_from"), given.get("valid_to"), zone)
    return update


def _entry(given: Given, zone: ZoneInfo | None, counted: str | None, default_id: str | None) -> Update:
    sku, at = _sku_and_time(given, zone)
    if "deleted" in given and read_flag(given["deleted"], "deleted"):
        return ProductUpdate(sku, at, at or 0, {}, deleted=True)
    fields = {
        name: value
        for name, value in given.items()
        if name not in ("sku", "at", "deleted", "channel", "location", "city")
    }
    if not fields:
        raise BadInput("the body lacks a field to update, such as name, description, images, packaging")
    for name in fields:
        if read_key(name, "a field's name") != name:
            raise BadInput(f"the field {quote(name)} has spaces around its name")
    for name in ("name", "description"):
        if not isinstance(fields.get(name), str | None):
            raise BadInput(f'"{name}" must be text, not {quote(fields[name])}')
    if "images" in fields:
        fields["images"] = _addresses(fields["images"])
    for name, kind, example in (("images", str, '["a.jpg"]'), ("packaging", dict, '[{"name": "case"}]')):
        value = fields.get(name)
        if value is not None and not (isinstance(value, list) and all(isinstance(v, kind) for v in value)):
            raise BadInput(f'"{name}" must be a list such as {example}, not {quote(value)}')
    for variation in fields.get("packaging") or ():
        if variation.get("units") is not None and read_number(variation["units"], "units") <= 0:
            raise BadInput(f'"units" must be more than 0, not {quote(variation["units"])}')
    encode(fields)  # This refuses a lone surrogate, which is valid JSON but cannot be stored.
    return ProductUpdate(sku, at, at or 0, fields)


def _sku_and_time(given: Given, zone: ZoneInfo | None) -> tuple[str, int | None]:
    at = given.get("at")
    return read_key(given.get("sku"), "sku"), None if at is None else read_time(at, zone, "opening")


def _addresses(images: Any) -> Any:
    """Shops list images in one text, or as objects such as {"src": "a.jpg"}."""
    if isinstance(images, str):
        return split_list(images)
    if isinstance(images, list):
        return [each.get("src", each.get("url", each)) if isinstance(each, dict) else each for each in images]
    return images


TYPES = {
    "inventory": UpdateType(
        {"sku": "key", "at": "time", "quantity": "number", "change": "number", "id": "key"},
        _stock,
        amounts=("quantity", "change"),
        synonyms={"qty": "quantity", **_TIME_SYNONYMS},
    ),
    "pricing": UpdateType(
        {
            "sku": "key",
            "at": "time",
            "price": "number",
            "currency": "text",
            "price_list": "text",
            "min_quantity": "number",
            "valid_from": "time",
            "valid_to": "time",
        },
        _price,
        amounts=("price",),
        nullable=("price", "price_list", "min_quantity", "valid_from", "valid_to"),
        synonyms={"minqty": "min_quantity", **_TIME_SYNONYMS},
        harmless=HARMLESS | {"id"},
    ),
    "catalog": UpdateType(
        {
            "sku": "key",
            "at": "time",
            "name": "text",
            "description": "text",
            "images": "list",
            "packaging": "list",
            "deleted": "text",
        },
        _entry,
        synonyms={"timestamp": "at"},  # A product's `date` is as likely to be the day of its release.
        keeps_others=True,
        # A SKU has one entry in a channel, so a translation would replace the original.
        not_kept=(
            *("locale", "localecode", "lang", "langcode", "language", "languagecode"),
            *("storeview", "storeviewcode", "isdeleted"),
        ),
    ),
}
FIELDS = {kind: tuple(each.fields) for kind, each in TYPES.items()}
