"""What an operator declares about one system's data. Builders, senders, `publish` and exports all use it."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from ...settings import key_hint
from .update_types import TYPES

#: In `ignore`, this stands for every field that is neither ours nor declared.
ALL_OTHERS = "*"
#: Our advice has this where the user must fill in a value for `only`.
PLACEHOLDER = "VALUE"


class Mapping(Struct, frozen=True, kw_only=True):
    """The keys are described in docs/stock/reference/mappings.md. `RowFormat` applies them."""

    fields: dict[str, str] = {}
    ignore: tuple[str, ...] = ()
    only: dict[str, tuple[str, ...]] = {}
    sum_over: tuple[str, ...] = ()
    constants: dict[str, Any] = {}
    units: tuple[str, ...] = ()
    skip_empty: bool = False
    counted: Literal["opening", "closing"] | None = None
    adapter: str = ""

    def __or__(self, other: "Mapping") -> "Mapping":
        """Combine two mappings. Lists add up, and elsewhere the second wins."""
        combined = {}
        for key in Mapping.__struct_fields__:
            mine, theirs = getattr(self, key), getattr(other, key)
            if isinstance(mine, dict):
                combined[key] = mine | theirs
            else:
                combined[key] = tuple(dict.fromkeys(mine + theirs)) if type(mine) is tuple else theirs or mine
        return Mapping(**combined)

    def keys_in_use(self) -> list[str]:
        return [key for key, value in asdict(self).items() if value and key in Mapping.__struct_fields__]

    def names(self) -> Iterator[str]:
        """Each of the sender's field names that the mapping mentions."""
        for joined in self.fields.values():
            yield from joined.split("+")
        yield from (*self.ignore, *self.only, *self.sum_over)

    def mistakes(self, kind: str) -> Iterator[tuple[str, str]]:
        """Yield each key that does not suit this type of update, with the reason."""
        update_type = TYPES[kind]
        for key in ("counted", "sum_over") if kind != "inventory" else ():
            if getattr(self, key):
                yield key, "only inventory has counts"
        for name, values in self.only.items():
            if not values or PLACEHOLDER in values:
                yield (
                    "only",
                    f"write the values of {name!r} that are to be taken, or all would be passed over",
                )
        known = {
            "fields": (*update_type.fields, "unit", "location", "city", "items"),
            "constants": (*update_type.fields, "location"),
        }
        for key, ours in known.items() if not update_type.keeps_others else ():
            for name in getattr(self, key).keys() - ours:
                yield key, f"our name comes first, and {name!r} is none; {key_hint(name, ours)}"


def with_lists(options: dict[str, Any]) -> dict[str, Any]:
    """Prepare a mapping's keys as the settings have them, where one value may stand for a list of one."""
    values = {key: value for key, value in options.items() if value is not None}
    for key in values.keys() & {"ignore", "sum_over", "units"}:
        values[key] = _texts(values[key])
    if isinstance(values.get("only"), dict):
        values["only"] = {name: _texts(wanted) for name, wanted in values["only"].items()}
    return values


def _texts(value: Any) -> list[Any]:
    values = value if isinstance(value, list | tuple) else [value]
    return ["" if each is None else each if isinstance(each, dict | list) else str(each) for each in values]
