"""Checks the rows of a file, each alone and against the others, and finds the place of each."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ...clock import NEVER
from ...errors import BadInput, Lasting
from ...models.stock.updates import Count, Move, Update
from ..messages.bodies import at_line, elsewhere, names_no_place
from ..messages.envelopes import unwrap
from ..messages.location_names import NOWHERE
from ..messages.questions import Questions
from ..messages.row_format import RowFormat, Shape
from ..messages.same_sku import Clashes, Sums, row_key
from ..messages.values import Missing, read_time
from .cells import TotalRow
from .formats import Documents
from .tables import Table

BUCKETS = 256
ROUNDING = Decimal("0.01")
_UNSEEN = (NEVER, None)
#: Why rows are left out.
EMPTY, PASSED_OVER, NOT_OURS = "have no SKU or no amount", "`only` passes over", "have no location of ours"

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
    at: str | None = None
    snapshot: bool = False
    skip_missing_sku: bool = False
    export: str | None = None  # The name of the built-in mapping that it is read with.

    #: Filled in while the rows are read: each place's snapshot time, the harmless columns that are dropped,
    #: and how many rows were left out for each reason.
    times: dict[str | None, tuple[int | None, Any]] = field(default_factory=dict, init=False)
    ignored: dict[str, None] = field(default_factory=dict, init=False)
    left_out: Counter[str] = field(default_factory=Counter, init=False)
    has_movements: bool = field(default=False, init=False)
    has_undated: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.unit = "line" if isinstance(self.source, Table) else self.source.unit
        self.questions = Questions(self.form)
        self.questions.is_snapshot = self.snapshot
        if self.at is not None:
            read_time(self.at, self.form.zone, self.form.counted if self.form.kind == "inventory" else "noon")

    def rows(self) -> Iterator[Row]:
        """Yield the checked rows.

        Send none until the end, because the checks that compare rows raise only then.
        """
        hashes = [array("q") for _ in range(BUCKETS)]  # A set of a million rows would take 100 MB.
        sums = Sums(self.form) if self.form.mapping.sum_over else None
        for number, place, given, row, shape, update in self._checked():
            code = hash(row_key(place, update, row, shape))
            hashes[code % BUCKETS].append(code)
            if self.snapshot and not (
                type(update) is Count and self.times.get(place, _UNSEEN)[0] == update.at
            ):
                self._check_snapshot(number, place, given, update)
            if sums is None:
                yield number, place, given, row
            else:
                sums.add(self.unit, number, place, given, update)
        # Entries for one product need not clash, so all of those are looked at.
        most = None if self.form.type.keeps_others else 20
        if repeated := {code for bucket in hashes for code in _repeated(bucket)[:most]}:
            self._name_clash(repeated)
        if self.questions:
            raise self.questions.error()
        if not (any(hashes) or self.left_out):
            raise BadInput("it has no rows")
        if not any(hashes):
            reasons = (f"{number:,} that {reason}" for reason, number in self.left_out.items())
            raise BadInput(f"it has no rows but {' and '.join(reasons)}")
        yield from ((*row, {}) for row in sums or ())

    def _checked(self) -> Iterator[tuple[int, str | None, dict[str, Any], dict[str, Any], Shape, Update]]:
        form, table = self.form, self.source if isinstance(self.source, Table) else None
        mapping, total, last_shape = form.mapping, Decimal(0), None
        has_place = self.routed or "location" in mapping.constants
        self.left_out.clear()
        for number, row, shape in self._shaped():
            try:
                if shape is not last_shape and not form.type.keeps_others:
                    last_shape = shape
                    self.ignored |= {name: None for name, _, _ in shape.others if len(self.ignored) < 50}
                if table and mapping.sum_over:
                    table.refuse_if_heading(row)
                if shape.only and not form.wants(row, shape):
                    self.left_out[PASSED_OVER] += 1
                    continue
                given = form.ours(row, shape)
                if (mapping.skip_empty and form.skips(row, shape)) or (
                    self.skip_missing_sku and given.get("sku") in (None, "")
                ):
                    self.left_out[EMPTY] += 1
                    continue
                given = form.without_units(given)
                try:
                    given = table.typed(given) if table else given
                except TotalRow:
                    if table and _is_sum(table, given, total):
                        continue
                    raise
                if mapping.constants:
                    given = form.with_constants(given)
                if self.at is not None and given.get("at") is None:
                    given = given | {"at": self.at}
                update = form.type.read(given, form.zone, form.counted, None)
                if type(update) is Count:
                    total += update.quantity
                else:
                    self.has_movements |= type(update) is Move
                self.has_undated |= update.at is None
                place = self._place(row, shape) if shape.places or has_place or "city" in shape.ours else None
                if place == NOWHERE:
                    self.left_out[NOT_OURS] += 1
                    continue
                if shape.unknown or shape.places or shape.units:
                    self.questions.note(f"{self.unit} {number}", row, shape, update)
            except Missing as error:
                raise at_line(f"{self.unit} {number}", self.questions.explain(error, row, shape)) from None
            except Lasting as error:
                raise at_line(f"{self.unit} {number}", error) from None
            yield number, place, given, row, shape, update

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
                    self.snapshot = self.questions.is_snapshot = True
                counted = envelope.get("counted", self.form.counted)
                if position and counted != self.form.counted:
                    raise BadInput('all of a file must agree on "counted"')
                self.form.counted = counted
                if envelope and not position:
                    self.unit = "item"
                for index, row in enumerate(items):
                    if not isinstance(row, dict):
                        raise BadInput("it is no JSON object")
                    yield number if position else number + index, *self.form.flat(row)
            except Lasting as error:
                raise at_line(f"{self.unit} {number}", error) from None

    def _place(self, row: dict[str, Any], shape: Shape) -> str | None:
        place = self.form.place(row, shape, self.only)
        if place is None and self.routed:
            raise names_no_place(self.form)
        if place is None and shape.places and self.form.kind == "inventory" and len(self.places) > 1:
            raise BadInput(f"{shape.places[0]!r} is empty, so it is unclear which location is meant")
        if place and place not in self.places:
            raise elsewhere(shape.places, place, " and ".join(self.places))
        return None if place == self.only else place

    def _check_snapshot(self, number: int, place: str | None, given: dict[str, Any], update: Update) -> None:
        if type(update) is not Count:
            raise BadInput(f"{self.unit} {number}: a snapshot holds only counts")
        if self.times and (place is None) != (None in self.times):
            raise BadInput(f"{self.unit} {number}: in a snapshot, every row or none must name its location")
        if self.times.setdefault(place, (update.at, given.get("at")))[0] != update.at:
            fix = "--ignore that column, and give the time of the export with --at"
            raise BadInput(f"{self.unit} {number}: a snapshot has one time, but this row has another; {fix}")

    def _name_clash(self, repeated: set[int]) -> None:
        clashes = Clashes(self.questions)
        for number, place, _, row, shape, update in self._checked():
            if hash(key := row_key(place, update, row, shape)) in repeated:
                clashes.add(key, f"{self.unit} {number}", row, update)


def _repeated(codes: Sequence[int]) -> list[int]:
    """Return the hashes that occur twice."""
    if len(set(codes)) == len(codes):
        return []
    return [code for code, times in Counter(codes).items() if times > 1]


def _is_sum(table: Table, given: dict[str, Any], total: Decimal) -> bool:
    """A report's last row may add up the others, as ERPNext's does."""
    quantity = table.typed({"quantity": given["quantity"]})["quantity"] if given.get("quantity") else None
    return quantity is not None and abs(Decimal(quantity) - total) <= ROUNDING
