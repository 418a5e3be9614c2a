"""Opens a file for one type of update. A known export gets its built-in mapping beneath the user's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...errors import BadInput
from ..messages.mapping import Mapping
from ..messages.row_format import RowFormat
from .cells import Quirks
from .exports import EXPORTS, Export
from .json_files import Documents
from .tables import Table

Source = Table | Documents


def recognised(open_with: Callable[[RowFormat], Source], form: RowFormat) -> tuple[Source, Export | None]:
    """Return the opened file, and the export that it is. The table's `form` includes its mapping."""
    exports = [export for export in EXPORTS if export.kind == form.kind]
    try:
        source = open_with(form)
    except BadInput:
        # A header is found by its column of SKUs, to which an export may give a title of its own.
        for export in (export for export in exports if "sku" in export.columns):
            with suppress(BadInput):
                source = open_with(replace(form, mapping=Mapping(fields={"sku": export.columns["sku"][0]})))
                if isinstance(source, Table) and export.matches(source.header):
                    return _as_export(source, export, form), export
        raise
    if isinstance(source, Table) and (found := [each for each in EXPORTS if each.matches(source.header)]):
        if own := next((each for each in found if each in exports), None):
            return _as_export(source, own, form), own
        # Another type is read from it, as stock from a product export. Its SKUs must still be the same.
        quirks = Quirks(text_mark=found[0].quirks.text_mark)
        return replace(source, spelling=replace(source.spelling, quirks=quirks)), None
    return source, None


def _as_export(table: Table, export: Export, form: RowFormat) -> Table:
    form = replace(form, mapping=export.mapping_for(table.header, form.mapping))
    return replace(table, form=form, spelling=replace(table.spelling, quirks=export.quirks))
