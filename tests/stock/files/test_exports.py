"""Other systems' exports, with their own columns and our rows, by the command lines of the manual."""

import io
import json
import shlex
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest
from openpyxl.styles import Font

from bundlehub.cli.stock.publish import publish_command
from bundlehub.errors import BadInput
from tests.support.depot import Depot

OPTIONS = ",".join(f"Option{n} Name,Option{n} Value" for n in (1, 2, 3))
SHOPIFY = f"Handle,Title,{OPTIONS},SKU,HS Code,COO"
ERPNEXT = [
    *(
        "Item",
        "Item Name",
        "Item Group",
        "Warehouse",
        "Stock UOM",
        "Balance Qty",
        "Balance Value",
        "Opening Qty",
    ),
    *(
        "Opening Value",
        "In Qty",
        "In Value",
        "Out Qty",
        "Out Value",
        "Valuation Rate",
        "Reserved Stock",
        "Company",
    ),
]
ALIASES = {
    **dict.fromkeys(["eu-1", "12 Rue Haute, Paris", "WH/Stock", "Stores - AC"], "paris.wh_1"),
    **dict.fromkeys(["eu-2", "Pop-up shop", "WH2/Stock", "Finished Goods - AC"], "paris.wh_3"),
}


def workbook(*sheets, style=lambda sheet: None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        style(sheet)
    book.save(file)
    return file.getvalue()


def bold_groups(sheet):
    for (cell,) in sheet.iter_rows(max_col=1):
        cell.font = Font(bold=cell.value.endswith(")"))


EXPORTS = {
    "shopify-all-states.csv": (
        f"{SHOPIFY},Location,Bin name,Incoming (not editable),Unavailable (not editable),"
        "Committed (not editable),Available (not editable),On hand (current),On hand (new)\n"
        'mug,Mug,Title,Default Title,,,,,A-1,,,"12 Rue Haute, Paris",A1-01,5,0,2,10,12,\n'
        "mug,Mug,Title,Default Title,,,,,A-1,,,Pop-up shop,,0,0,0,3,3,\n"
        'cap,Cap,Size,M,,,,,007,,,"12 Rue Haute, Paris",,0,0,0,7,7,\n'
        "cap,Cap,Size,M,,,,,007,,,Pop-up shop,,not stocked,not stocked,not stocked,not stocked,not stocked,\n"
        "card,Gift card,Title,Default Title,,,,,,,,Pop-up shop,,0,0,0,9,9,\n"
    ),
    "shopify-available.csv": (
        f'{SHOPIFY},"12 Rue Haute, Paris",Pop-up shop\n'
        "mug,Mug,Title,Default Title,,,,,A-1,,,12,3\n"
        "cap,Cap,Size,M,,,,,007,,,7,not stocked\n"
    ),
    "stock_sources.csv": (
        "source_code,sku,status,quantity\neu-1,A-1,1,12.0000\neu-2,A-1,1,3.0000\neu-1,007,1,7\neu-2,007,0,0\n"
    ),
    "stock.quant.xlsx": workbook(
        [
            [
                "Location",
                "Product",
                "Package",
                "Lot/Serial Number",
                "On Hand Quantity",
                "Reserved Quantity",
                "Unit",
            ],
            ["[A-1] Mug (4)", None, None, None, 15, 2],
            ["WH/Stock", "[A-1] Mug", None, "L1", 5.0, 2, "Units"],
            ["WH/Stock", "[A-1] Mug", None, "L2", 3, 0, "Units"],
            ["WH/Stock/Shelf 1", "[A-1] Mug", None, "L2", 4, 0, "Units"],
            ["WH2/Stock", "[A-1] Mug", None, None, 3, 0, "Units"],
            ["[007] Rope (1)", None, None, None, 7, 0],
            ["WH/Stock", "[007] Rope (Red)", None, None, 7, 0, "m"],
        ],
        style=bold_groups,
    ),
    "Stock Balance.xlsx": workbook(
        [
            ERPNEXT,
            ["A-1", "Mug", "Products", "Stores - AC", "Nos", 12, 60, 0, 0, 14, 70, 2, 10, 5, 0, "Acme"],
            ["A-1", "Mug", "Products", "Finished Goods - AC", "Nos", 3, 15, 3, 15, 0, 0, 0, 0, 5, 0, "Acme"],
            ["007", "Rope", "Products", "Stores - AC", "Meter", 7, 7, 7, 7, 0, 0, 0, 0, 1, 0, "Acme"],
            ["Total", "", "", "", "", 22, 82, 10, 22, 14, 70, 2, 10, 11, 0, ""],
        ]
    ),
}


#: The options that 0.3.0 documented, which must go on working.
EARLIER_OPTIONS = {
    "shopify-all-states.csv": "--column 'quantity=On hand (current)'",
    "stock.quant.xlsx": "--ignore Unit --column sku=Product --column 'quantity=On Hand Quantity'"
    " --sum-over Location --sum-over 'Lot/Serial Number' --sum-over Package",
    "Stock Balance.xlsx": "--column sku=Item --column 'quantity=Balance Qty'",
}


@pytest.mark.parametrize(("name", "more"), [*((name, "") for name in EXPORTS), *EARLIER_OPTIONS.items()])
def test_an_export_is_known_by_its_header(name, more):
    line = f"inventory --file '{name}' --snapshot --skip-missing-sku {more}"
    Path(name).touch()
    with publish_command.make_context("publish", shlex.split(line)) as context:
        options = dict(context.params)
    for other in ("body", "file", "dry_run", "as_json"):
        del options[other]
    messages = Depot(location_aliases=ALIASES).pack(EXPORTS[name], options.pop("routing_key"), **options)
    found = {
        (key[-4:], item["sku"]): float(item["quantity"])
        for key, body in messages
        for item in json.loads(body)["items"]
    }
    assert found.pop(("wh_3", "007"), 0) == 0
    assert found == {("wh_1", "A-1"): 12, ("wh_3", "A-1"): 3, ("wh_1", "007"): 7}


def test_a_vendors_quirks_hold_in_its_own_export_alone():
    row = "cap,Cap,Size,M,,,,,'00123,,,wh_1,4,not stocked"
    data = f"{SHOPIFY},Location,Available,On hand\n{row}\n"
    assert Depot().items(data) == [{"sku": "00123", "quantity": "0"}]
    assert (
        Depot(builders={"inventory": {"fields": {"quantity": "Available"}}}).items(data)[0]["quantity"] == 4
    )
    assert Depot().items("sku,quantity\n'00123,1\n")[0]["sku"] == "'00123"
    with pytest.raises(BadInput, match="no number"):
        Depot().items("sku,quantity\nA,not stocked\n")


def test_an_export_still_asks_about_boxes_and_about_columns_that_it_does_not_know():
    with pytest.raises(BadInput, match=r"'Batch' .* 'Stock UOM' is 'Box'.* --unit Box"):
        Depot().items("Item,Warehouse,Stock UOM,Balance Qty,Batch\nA,wh_1,Box,4,B7\n")


@pytest.mark.parametrize("heading", ["[A-1] Mug (2)", "WH/Stock (2)"])
def test_a_groups_sums_are_not_added_to_its_rows_once_its_bold_type_is_lost(heading):
    rows = "[A-1] Mug,L1,5\n[A-1] Mug,,3\nCup (2),L1,1\n"
    options = {"columns": {"sku": "Product"}, "sum_over": ["Lot"]}
    assert [item["quantity"] for item in Depot().items(f"Product,Lot,Qty\n{rows}", **options)] == [8, 1]
    with pytest.raises(BadInput, match=r"line 2: .* a group's heading"):
        Depot().items(f"Product,Lot,Qty\n{heading},,8\n{rows}", **options)


def test_a_workbooks_cells_are_read_as_they_are_shown():
    def pad(sheet):
        sheet["A4"].number_format = "000"

    moment = datetime.fromisoformat("2020-12-01T08:00")
    rows = [["Stock"], [], ["SKU", "Qty", "Date"], [7, 0.1 + 0.2, moment], [1234, 1.234, date(2020, 12, 2)]]
    assert Depot().items(workbook(rows, style=pad), counted="closing") == [
        {"sku": "007", "quantity": "0.3", "at": "2020-12-01T08:00:00"},
        {"sku": "1234", "quantity": "1.234", "at": "2020-12-02"},
    ]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ([12345678901234567, 1], "has rounded"),
        (["#N/A", 1], "A2 holds the error"),
        (["A", "=1+1"], "never calculated"),
        ([date(2020, 3, 1), 1], "into the date"),
        (["A", date(2020, 3, 1)], "is no number"),
    ],
)
def test_a_cell_whose_value_is_lost_is_refused(row, problem):
    with pytest.raises(BadInput, match=f"line 2: .*{problem}"):
        Depot().items(workbook([["sku", "quantity"], row]))


def test_of_several_sheets_with_a_table_one_must_be_chosen():
    data = workbook([["sku", "quantity"], ["A", 1]], [["sku", "quantity"], ["B", 2]])
    with pytest.raises(BadInput, match="--sheet"):
        Depot().items(data)
    assert Depot().items(data, sheet="Sheet2") == [{"sku": "B", "quantity": 2}]


def test_a_shopify_sku_is_the_same_whichever_type_is_read_from_the_export():
    export = "Handle,Option1 Value,Variant SKU,Variant Price,Variant Inventory Qty\nmug,Red,'00123,1.50,4\n"
    columns = {"sku": "Variant SKU", "quantity": "Variant Inventory Qty"}
    assert Depot().items(export, columns=columns, ignore=["*"]) == [{"sku": "00123", "quantity": 4}]


def test_an_export_is_read_alike_with_an_empty_column_at_its_end():
    export = "Handle,Option1 Value,SKU,On hand,\nmug,Red,A-1,4,\n"
    assert Depot().items(export) == [{"sku": "A-1", "quantity": 4}]
