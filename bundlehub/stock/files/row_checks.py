"""Checks the rows of a file, each alone and against the others, and finds the place of each."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ...clock import NEVER
from ...errors import BadInput, Lasting
from ...models.stock.decimals import EXACT
from ...models.stock.updates import Count, Move, Update, identity
from ..messages.bodies import at_line, clash, elsewhere, unwrap
from ..messages.location_names import NOWHERE
from ..messages.row_format import MeaningLost, RowFormat, Shape, find_columns
from ..messages.values import read_time
from .cells import TotalRow
from .formats import Documents
from .tables import Table

BUCKETS = 256
ROUNDING = Decimal("0.01")
_UNSEEN = (NEVER, None)

#: A row's number, its place (None for the routing key as given), its values under our field names, and the
#: row as it was read.
Row = tuple[int, str | None, dict[str, Any], dict[str, Any]]


@dataclass
class Import:
    """One file that is being imported.

    `places` are the places that its rows may name. If it is `routed`, every row must name one. `only` is the
    place whose own routing key the file was sent to.
    """

    source: Table | Documents
    form: RowFormat
    places: Collection[str]
    routed: bool = False
    only: str | None = None
    sum_over: Sequence[str] = ()
    at: str | None = None
    snapshot: bool = False
    skip_missing_sku: bool = False

    #: Filled in while the rows are read: each place's snapshot time, and the columns and rows that were
    #: skipped.
    times: dict[str | None, tuple[int | None, Any]] = field(default_factory=dict, init=False)
    ignored: dict[str, None] = field(default_factory=dict, init=False)
    skipped: int = field(default=0, init=False)
    has_movements: bool = field(default=False, init=False)
    has_undated: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.unit = "line" if isinstance(self.source, Table) else self.source.unit
        self.lost: BadInput | None = None
        if self.at is not None:
            read_time(self.at, self.form.zone, self.form.counted if self.form.kind == "inventory" else "noon")

    def rows(self) -> Iterator[Row]:
        """Yield the checked rows.

        Send none until the end, because the checks that compare rows raise only then.
        """
        hashes = [array("q") for _ in range(BUCKETS)]  # A set of a million rows would take 100 MB.
        recounts = [array("q") for _ in range(BUCKETS)]
        sums: dict[Any, tuple[int, str | None, dict[str, Any]]] = {}
        for number, place, given, row, update in self._checked():
            code = hash(self._identity(place, update, row))
            hashes[code % BUCKETS].append(code)
            if self.snapshot and not (
                type(update) is Count and self.times.get(place, _UNSEEN)[0] == update.at
            ):
                self._check_snapshot(number, place, given, update)
            if not self.sum_over:
                if self.ignored and not self.snapshot and type(update) is Count:
                    code = hash((place, update.sku))
                    recounts[code % BUCKETS].append(code)
                yield number, place, given, row
            elif isinstance(update, Count | Move):
                name, amount = (
                    ("quantity", update.quantity) if isinstance(update, Count) else ("change", update.change)
                )
                earlier = sums.get(key := (place, update.sku, getattr(update, "id", None)))
                if earlier and earlier[2].get("at") != given.get("at"):
                    raise BadInput(
                        f"{self.unit} {earlier[0]} and {self.unit} {number} are parts of one sum, but have"
                        " different times; give them one, or --ignore that column and use --at"
                    )
                sums[key] = (
                    number,
                    place,
                    given | {name: EXACT.add(amount, earlier[2][name]) if earlier else amount},
                )
            else:
                raise BadInput("--sum-over adds up counts and movements only")
        if repeated := {code for bucket in hashes for code in _repeated(bucket)}:
            self._name_clash(repeated)
        if self.lost:
            raise self.lost
        if repeated := {code for bucket in recounts for code in _repeated(bucket)}:
            self._check_recounts(repeated)
        if not any(hashes):
            raise BadInput("it has no rows")
        yield from ((*row, {}) for row in sorted(sums.values(), key=lambda row: row[0]))

    def _checked(self) -> Iterator[tuple[int, str | None, dict[str, Any], dict[str, Any], Update]]:
        form, table = self.form, self.source if isinstance(self.source, Table) else None
        total, last_shape, self.skipped = Decimal(0), None, 0
        for number, row, shape in self._shaped():
            try:
                if shape is not last_shape and form.kind != "catalog":
                    last_shape = shape
                    self.ignored |= {name: None for name, _, _ in shape.others if len(self.ignored) < 50}
                if table and self.sum_over:
                    table.refuse_if_heading(row)
                given = form.ours(row, shape)
                if given.get("sku") in (None, "") and table:
                    if not self.skip_missing_sku:
                        raise BadInput("it has no SKU; --skip-missing-sku leaves out such rows")
                    self.skipped += 1
                    continue
                try:
                    given = table.typed(given) if table else given
                except TotalRow:
                    if table and _is_sum(table, given, total):
                        continue
                    raise
                if self.at is not None and given.get("at") is None:
                    given = given | {"at": self.at}
                update = form.update(given)
                if type(update) is Count:
                    total += update.quantity
                else:
                    self.has_movements |= type(update) is Move
                self.has_undated |= update.at is None
                place = (
                    self._place(row, shape) if shape.places or self.routed or "city" in shape.ours else None
                )
                if place == NOWHERE:
                    self.skipped += 1
                    continue
                if (shape.others or shape.places) and not self.lost:
                    self._check_others(number, row, shape, update, place)
            except Lasting as error:
                raise at_line(f"{self.unit} {number}", error) from None
            yield number, place, given, row, update

    def _shaped(self) -> Iterator[tuple[int, dict[str, Any], Shape]]:
        if isinstance(self.source, Table):
            shape = self.source.shape
            for number, row in self.source.rows():
                yield number, row, shape
            return
        for position, (number, body) in enumerate(self.source.rows()):
            try:
                envelope, items = unwrap(self.form, body)
                if envelope.get("snapshot"):
                    if envelope.get("parts", 1) != 1 or sum(1 for _ in self.source.rows()) > 1:
                        raise BadInput("a snapshot must be a file's only object, in one part")
                    self.snapshot = True
                counted = envelope.get("counted", self.form.counted)
                if position and counted != self.form.counted:
                    raise BadInput('all of a file must agree on "counted"')
                self.form.counted = counted
                if envelope and not position:
                    self.unit = "item"
                for index, row in enumerate(items):
                    if not isinstance(row, dict):
                        raise BadInput("it is no JSON object")
                    yield number if position else number + index, row, self.form.shape(tuple(row))
            except Lasting as error:
                raise at_line(f"{self.unit} {number}", error) from None

    def _place(self, row: dict[str, Any], shape: Shape) -> str | None:
        place = self.form.place(row, shape, self.only)
        if place is None and self.routed:
            raise BadInput("it names no location; say which column does, as with --column location=Depot")
        if place and place not in self.places:
            raise elsewhere(shape.places, place, " and ".join(self.places))
        return None if place == self.only else place

    def _check_others(
        self, number: int, row: dict[str, Any], shape: Shape, update: Update, place: str | None
    ) -> None:
        summed = self._summed(row)
        try:
            others = {name: value for name, value in row.items() if name not in summed} if summed else row
            self.form.check_others(others, shape, update, place or self.only)
        except MeaningLost as error:
            # Deferred, because a duplicate-row error is clearer.
            self.lost = at_line(f"{self.unit} {number}", error)

    def _check_snapshot(self, number: int, place: str | None, given: dict[str, Any], update: Update) -> None:
        if type(update) is not Count:
            raise BadInput(f"{self.unit} {number}: a snapshot holds only counts")
        if self.times and (place is None) != (None in self.times):
            raise BadInput(f"{self.unit} {number}: in a snapshot, every row or none must name its location")
        if self.times.setdefault(place, (update.at, given.get("at")))[0] != update.at:
            fix = "--ignore that column, and give the time of the export with --at"
            raise BadInput(f"{self.unit} {number}: a snapshot has one time, but this row has another; {fix}")

    def _summed(self, row: dict[str, Any]) -> list[str]:
        return [name for column in self.sum_over for name in find_columns(column, tuple(row))]

    def _identity(self, place: str | None, update: Update, row: dict[str, Any]) -> tuple[Any, ...]:
        if self.sum_over:
            return place, identity(update), *((name, str(row[name])) for name in self._summed(row))
        return place, identity(update)

    def _name_clash(self, repeated: set[int]) -> None:
        firsts: dict[Any, tuple[str, dict[str, Any]]] = {}
        for number, place, _, row, update in self._checked():
            if hash(key := self._identity(place, update, row)) in repeated:
                if key in firsts:
                    raise clash(update, firsts[key], (f"{self.unit} {number}", row))
                firsts[key] = f"{self.unit} {number}", row

    def _check_recounts(self, repeated: set[int]) -> None:
        """Refuse two counts of one SKU that differ in an ignored column, which may name their warehouse."""
        firsts: dict[Any, tuple[int, dict[str, Any]]] = {}
        for number, place, _, row, update in self._checked():
            if type(update) is Count and hash(key := (place, update.sku)) in repeated:
                line, first = firsts.setdefault(key, (number, row))
                if names := [repr(name) for name in self.ignored if first.get(name) != row.get(name)]:
                    raise BadInput(
                        f"{self.unit} {line} and {self.unit} {number} both count {update.sku!r}, and differ"
                        f" in {', '.join(names)}; if a column is the warehouse, use --column location=COLUMN;"
                        " if the later count is to replace the earlier, --ignore them"
                    )


def _repeated(codes: Sequence[int]) -> list[int]:
    """Return a few of the hashes that occur twice. The error names only one duplicate."""
    if len(set(codes)) == len(codes):
        return []
    return [code for code, times in Counter(codes).items() if times > 1][:20]


def _is_sum(table: Table, given: dict[str, Any], total: Decimal) -> bool:
    """A report's last row may add up the others, as ERPNext's does."""
    quantity = table.typed({"quantity": given["quantity"]})["quantity"] if given.get("quantity") else None
    return quantity is not None and abs(Decimal(quantity) - total) <= ROUNDING
