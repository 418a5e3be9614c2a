"""A workbook is read as a spreadsheet shows it."""

import io
import json

import openpyxl
import pytest
from openpyxl.styles import Font

from bundlehub.errors import BadInput
from tests.support.depot import Depot
from tests.support.xlsx import HEADER, STRICT, number, row, text, xlsx

CALCULATE_ON_OPENING = '<calcPr calcId="124519" fullCalcOnLoad="1"/>'


def workbook(*rows, merged=(), formats=(), bold=()):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for cells in rows:
        book.active.append(cells)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, number_format in dict(formats).items():
        book.active[cell].number_format = number_format
    for cell in bold:
        book.active[cell].font = Font(bold=True)
    book.save(file)
    return file.getvalue()


def stock(data, **options):
    return {item["sku"]: str(item["quantity"]) for item in Depot().items(data, **options)}


@pytest.mark.parametrize("bold", [["A1", "A2", "A3"], ["A2"]])
@pytest.mark.parametrize("sku", ["X-2", 1002])
def test_a_bold_name_that_ends_in_a_number_is_no_groups_heading(bold, sku):
    data = workbook(["name", "sku", "quantity"], ["Eggs (12)", sku, 30], ["Milk", "X-1", 5], bold=bold)
    assert stock(data, snapshot=True) == {str(sku): "30", "X-1": "5"}


def test_a_bold_sku_that_ends_in_a_number_is_no_groups_heading():
    data = workbook(["sku", "quantity"], ["Eggs (12)", 30], ["Milk", 5], bold=["A2"])
    assert stock(data) == {"Eggs (12)": "30", "Milk": "5"}


def test_what_may_be_a_heading_is_refused_where_the_export_is_unknown():
    data = workbook(["sku", "quantity", "name"], ["Eggs (12)", 30], ["X-1", 30, "Brown"], bold=["A2"])
    with pytest.raises(BadInput, match=r"line 2: .* a group's heading"):
        stock(data)


def test_a_workbook_that_was_saved_as_csv_keeps_its_residues_and_errors_out():
    assert stock("sku,quantity\nA,5.55112E-17\nB,1.5E-3\n") == {"A": "0", "B": "0.0015"}
    with pytest.raises(BadInput, match="line 2: sku: #N/A is the error"):
        stock("sku,quantity\n#N/A,1\n")


def test_a_merged_warehouse_or_sku_counts_in_each_of_its_rows():
    rows = [["wh_3", "A", 1], [None, "B", 2], ["wh_1", None, 3], [None, "C", 4]]
    merged = ["A1:C1", "A3:A4", "A5:A7", "B4:B5"]
    data = workbook(["Stock"], ["location", "sku", "quantity"], *rows, merged=merged)
    found = {
        key[-4:]: [item["sku"] for item in json.loads(body)["items"]]
        for key, body in Depot().pack(data, "inventory")
    }
    assert found == {"wh_3": ["A", "B"], "wh_1": ["B", "C"]}
    with pytest.raises(BadInput, match="wh_3"):
        Depot().pack(data)


def test_a_quantity_that_two_skus_share_is_refused():
    with pytest.raises(BadInput, match="line 3: the cell B3 is merged"):
        stock(workbook(["sku", "quantity"], ["A", 30], ["B"], merged=["B2:B3"]))


def test_a_formula_counts_only_if_it_was_calculated():
    zero, five = (HEADER + row(text("A"), number(value, "C2-D2")) for value in (0, 5))
    assert stock(xlsx(zero)) == {"A": "0"}
    assert stock(xlsx(five, settings=CALCULATE_ON_OPENING)) == {"A": "5"}
    with pytest.raises(BadInput, match=r"line 2: the cell B2 .* never calculated"):
        stock(xlsx(zero, settings=CALCULATE_ON_OPENING))


@pytest.mark.parametrize("lost", ["#N/A", "=1+1"])
def test_a_cell_without_a_value_matters_only_in_a_column_that_is_used(lost):
    data = workbook([lost], ["sku", "quantity", "name", "Margin"], ["A", 1, lost, lost])
    assert stock(data, ignore=["Margin"]) == {"A": "1"}
    with pytest.raises(BadInput, match="the cell C3"):
        Depot().items(data, "catalog.web", ignore=["Margin", "quantity"])
    with pytest.raises(BadInput, match="the cell C2"):
        Depot().items(
            workbook(["sku", "change", "No", "Order"], ["A", 1, lost, "SO"]), columns={"id": "Order+No"}
        )


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (90.75, "0.000", "90.750"),
        (7, "00000", "00007"),
        (12345, "000", "12345"),
        (12345, "000\\-000", "012-345"),
        (42, '"SKU-"0000', "SKU-0042"),
        (42, "0_);[Red](0)", "42"),
        (42, "#,##0", "42"),
        (42, "@", "42"),
        ("42", '"X-"@', "X-42"),
        ("A-1", "0.00", "A-1"),
        (4006381333931, "General", "4006381333931"),
    ],
)
def test_a_sku_is_what_its_cell_shows(value, number_format, shown):
    data = workbook(["sku", "quantity"], [value, 1.25], formats={"A2": number_format, "B2": "0"})
    assert stock(data) == {shown: "1.25"}


@pytest.mark.parametrize(
    ("value", "number_format"), [(90.75, "0"), (1234, "#,##0"), (5, "0%"), (5, "0.00E+00")]
)
def test_a_sku_whose_format_hides_or_changes_its_digits_is_refused(value, number_format):
    with pytest.raises(BadInput, match=r"the cell A2 .* store the column as text"):
        stock(workbook(["sku", "quantity"], [value, 1], formats={"A2": number_format}))


@pytest.mark.parametrize(
    ("saved", "quantity"),
    [("5.5511151231257827E-17", "0"), ("-2.7755575615628914E-17", "0"), ("9.9999999999994316E-2", "0.1")],
)
def test_the_residue_of_a_formula_is_dropped(saved, quantity):
    assert stock(xlsx(HEADER + row(text("A"), number(saved, "C2-D2")))) == {"A": quantity}


def test_escapes_are_decoded_and_runs_are_joined():
    texts = (
        "<si><t>A-1_x000D_\n</t></si><si><t>B_x005F_x0031_</t></si>"
        "<si><r><t>C</t></r><r><rPr><b/></rPr><t>-3</t></r><rPh><t>see three</t></rPh></si>"
    )
    rows = "".join(row(f'<c t="s"><v>{n}</v></c>', number(1)) for n in range(3))
    data = xlsx(HEADER + rows + row(text("D_x000D_").replace("<is>", "<v>1</v><is>"), number(1)), texts=texts)
    assert list(stock(data)) == ["A-1", "B_x0031_", "C-3", "D"]


def test_strict_open_xml_is_read():
    rows = row(*map(text, ["sku", "quantity", "at"]))
    rows += row(text("A"), number(3), '<c t="d"><v>2020-12-01T08:00:00</v></c>')
    assert Depot().items(xlsx(rows, spaces=STRICT)) == [
        {"sku": "A", "quantity": 3, "at": "2020-12-01T08:00:00"}
    ]
