"""The built-in mappings for other systems' exports. Each is recognised by its header."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ..messages.mapping import Mapping
from ..messages.row_format import find_columns
from ..messages.values import simplify
from .cells import Quirks


@dataclass(frozen=True)
class Export:
    name: str
    kind: str
    #: The columns that together mark a table as this export. `|` stands between alternatives.
    marks: tuple[str, ...]
    #: For each of our fields, the titles that versions of the system give its column. The first found counts.
    columns: dict[str, tuple[str, ...]]
    mapping: Mapping
    quirks: Quirks = Quirks()
    #: Columns that a user fills in to change the stock. We ask about those, unless the quantity's is named.
    edits: tuple[str, ...] = ()

    def matches(self, header: Sequence[str]) -> bool:
        titles = set(map(simplify, header))
        return all(titles.intersection(map(simplify, mark.split("|"))) for mark in self.marks)

    def mapping_for(self, header: Sequence[str], users: Mapping) -> Mapping:
        """Combine it with the user's mapping, whose choice of a column wins if the table has that column."""
        fields = dict(users.fields)
        chosen = {simplify(name) for name in (*users.ignore, *users.fields.values())}
        for our, titles in self.columns.items():
            found = [
                title for title in titles if find_columns(title, header) and simplify(title) not in chosen
            ]
            if found and not (our in fields and find_columns(fields[our], header)):
                fields[our] = found[0]
        unused = Mapping(ignore=tuple(title for titles in self.columns.values() for title in titles))
        unused |= Mapping(ignore=self.edits if "quantity" in users.fields else ())
        return replace(self.mapping | unused | users, fields=fields)


def _numbered(*titles: str) -> tuple[str, ...]:
    return tuple(f"Option{number} {title}" for number in (1, 2, 3) for title in titles)


_SHOPIFY_STATES = ("Incoming", "Unavailable", "Committed", "Available")
# An ERP keeps each item in one unit, and reports its stock in that. We still ask about a box or a case.
_MEASURES = ("kg", "g", "gram", "t", "tonne", "lb", "oz", "m", "meter", "cm", "ft", "l", "litre", "ml")

EXPORTS = (
    Export(
        "Shopify's inventory export",
        "inventory",
        marks=("Handle", "Option1 Value", "SKU"),
        columns={"quantity": ("On hand (current)", "On hand")},
        mapping=Mapping(
            ignore=(
                *(
                    "Handle",
                    "Title",
                    *_numbered("Name", "Value"),
                    "HS Code",
                    "COO",
                    "Bin name",
                    *(f"Variant Packed {size}" for size in ("Length", "Width", "Height", "Dimension Unit")),
                ),
                *(f"{state}{more}" for state in _SHOPIFY_STATES for more in ("", " (not editable)")),
            )
        ),
        quirks=Quirks(zero="not stocked", text_mark="'"),
        edits=("On hand (new)",),
    ),
    Export(
        "Shopify's product export",
        "pricing",
        marks=("Handle", "Option1 Value", "Variant SKU", "Variant Price"),
        columns={"sku": ("Variant SKU",), "price": ("Variant Price",)},
        mapping=Mapping(ignore=("*",)),  # The other columns describe the product, and shops add their own.
        quirks=Quirks(text_mark="'"),
    ),
    Export(
        "Magento's stock sources",
        "inventory",
        marks=("source_code", "sku", "status", "quantity"),
        columns={"location": ("source_code",)},
        mapping=Mapping(
            ignore=("status",)
        ),  # It says whether the shop sells the item, and not what is there.
    ),
    Export(
        "Odoo's locations report",
        "inventory",
        marks=("Location", "Product", "On Hand Quantity|Inventoried Quantity|Reserved Quantity"),
        columns={
            "sku": ("Product",),
            "quantity": ("On Hand Quantity", "Quantity", "Inventoried Quantity"),
            "unit": ("Unit", "Unit of Measure"),
        },
        mapping=Mapping(
            sum_over=("Location", "Lot/Serial Number", "Package"),
            units=_MEASURES,
            ignore=(
                *("Reserved Quantity", "Available Quantity", "Product Category", "Storage Category"),
                *("Value", "Currency", "Company", "Removal Date", "Expiration Date"),
            ),
        ),
        quirks=Quirks(has_groups=True),
    ),
    Export(
        "ERPNext's stock balance",
        "inventory",
        marks=("Item", "Warehouse", "Balance Qty"),
        columns={"sku": ("Item",), "quantity": ("Balance Qty",), "unit": ("Stock UOM",)},
        mapping=Mapping(
            units=_MEASURES,
            ignore=(
                *("Item Name", "Item Group", "Balance Value", "Valuation Rate", "Reserved Stock", "Company"),
                *(f"{flow} {what}" for flow in ("Opening", "In", "Out") for what in ("Qty", "Value")),
                *("Average Age", "Earliest Age", "Latest Age"),
            ),
        ),
    ),
)
