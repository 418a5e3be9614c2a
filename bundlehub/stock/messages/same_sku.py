"""Compares the rows of one message or file that concern the same SKU. They clash, or they are added up."""

from collections.abc import Iterator
from typing import Any

from ...errors import BadInput
from ...models.stock.decimals import EXACT
from ...models.stock.updates import Count, Move, ProductUpdate, Update, identity
from .questions import Questions, declaration
from .row_format import Row, RowFormat, Shape
from .update_types import Given


def row_key(place: str | None, update: Update, row: Row, shape: Shape) -> tuple[Any, ...]:
    """Rows with the same key may overwrite or hide each other."""
    if type(update) is ProductUpdate or (type(update) is Count and not shape.summed):
        return place, update.sku, update.at
    if shape.summed:
        return place, identity(update), *((name, str(row[name])) for name in shape.summed if name in row)
    return place, identity(update)


class Clashes:
    """Refuses a row that would overwrite or hide an earlier one."""

    def __init__(self, questions: Questions) -> None:
        self.questions = questions
        self.seen: dict[Any, tuple[str, Row, Any]] = {}

    def add(self, key: tuple[Any, ...], where: str, row: Row, update: Update) -> None:
        # Several entries may describe one product, provided that they agree wherever they overlap.
        parts = update.fields if isinstance(update, ProductUpdate) else {"": object()}
        for name, value in parts.items():
            first, first_row, first_value = self.seen.setdefault((key, name), (where, row, value))
            if first_value != value:
                raise self._error(update, f"{first} and {where}", first_row, row)

    def _error(self, update: Update, both: str, one: Row, other: Row) -> BadInput:
        form, name = self.questions.form, self.questions.noun.upper()
        differing = [each for each in {**one, **other} if one.get(each) != other.get(each)]
        how = f"differ in {', '.join(map(repr, differing))}" if differing else "are alike"
        add_up = declaration(form, sum_over=(name,))
        if isinstance(update, Move):
            what = f"move {update.sku!r} under the id {update.id!r}"
            own_id = declaration(form, fields={"id": "Order+Line"})
            fix = f"give each its own id, as {own_id} does, or add them up with {add_up}"
        elif isinstance(update, Count):
            what = f"count {update.sku!r} at one time"
            warehouse = declaration(form, fields={"location": name})
            fix = f"for a warehouse, use {warehouse}; for a lot or bin, {add_up}"
        else:
            what = f"describe {update.sku!r} at one time"
            fix = f"keep one, as {declaration(form, only={name: ('VALUE',)})} does"
        text = f"{both} both {what}, and {how}; {fix}"
        self.questions.telling.update(differing)
        return BadInput(f"{text}. Also, {self.questions.text()}" if self.questions else text)


class Sums:
    """Adds up the counts of each SKU, or its movements with one id, for a mapping's `sum_over`."""

    def __init__(self, form: RowFormat) -> None:
        self.form = form
        self.sums: dict[Any, tuple[int, str | None, Given]] = {}

    def add(self, unit: str, number: int, place: str | None, given: Given, update: Update) -> None:
        assert isinstance(update, Count | Move)
        if isinstance(update, Count):
            key, name, amount = (place, update.sku, ""), "quantity", update.quantity
        else:
            key, name, amount = (place, update.sku, update.id), "change", update.change
            given = given | {"id": update.id}
        if earlier := self.sums.get(key):
            if earlier[2].get("at") != given.get("at"):
                fix = "give them one" + ("" if self.form.origin else ", or --ignore that column and use --at")
                raise BadInput(
                    f"{unit} {earlier[0]} and {unit} {number} are parts of one sum, but have"
                    f" different times; {fix}"
                )
            amount = EXACT.add(amount, earlier[2][name])
        self.sums[key] = number, place, given | {name: amount}

    def __iter__(self) -> Iterator[tuple[int, str | None, Given]]:
        """Yield each sum with the number of its last row, and its place."""
        return iter(sorted(self.sums.values(), key=lambda each: each[0]))
