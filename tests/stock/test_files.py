import json

import pytest

from bundlehub.errors import BadInput
from bundlehub.settings import get_settings
from bundlehub.stock.bodies import Reader
from bundlehub.stock.cells import Spelling
from bundlehub.stock.files import read_bodies


@pytest.fixture(autouse=True)
def zone(configure):
    configure(timezone="UTC")


def read(data, kind="inventory", **spelling):
    data = data.encode() if isinstance(data, str) else data
    return [
        json.loads(body) for body in read_bodies(data, kind, Reader(get_settings()), Spelling(**spelling))
    ]


@pytest.mark.parametrize(
    "data",
    [
        "sku,quantity,at\n007,1234.5,2020-12-01T08:00\né,-2,2020-12-13T18:00\n",
        "\ufeffsep=;\r\nStock, week 49\r\n\r\nSKU;Qty;Date;\r\n"
        "007;1.234,5;01.12.2020 08:00;\r\n;;\r\né;2-;13.12.2020 18:00",
        'SKU , Quantity,At\n="007","1,234.5",12/1/2020 8:00 AM\né,(2),12/13/2020 6:00 PM\n',
        "sku\tquantity\tat\n007\t1 234,5\t01/12/2020 08:00\né\t-2\t13/12/2020 18:00\n".encode("utf-16"),
        "sku|quantity|at\r007|1.2345E+03|1 Dec 2020 08:00\ré|-2|2020/12/13 18:00\r",
    ],
)
def test_tables_as_spreadsheets_save_them_read_alike(data):
    assert read(data) == [
        {"sku": "007", "quantity": "1234.5", "at": "2020-12-01T08:00:00"},
        {"sku": "é", "quantity": "-2", "at": "2020-12-13T18:00:00"},
    ]


@pytest.mark.parametrize(
    "data",
    [
        '\ufeff{"sku": "A", "quantity": 1}\r\n\r\n',
        '[{"sku": "A", "quantity": 1}]',
        '{\n"sku": "A",\n"quantity": 1}',
    ],
)
def test_json_comes_as_lines_an_array_or_one_object(data):
    assert read(data) == [{"sku": "A", "quantity": 1}]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ("sku,quantity\nA,1\n\nB,many\n", "line 4: quantity: 'many' is no number"),
        ("sku;quantity\nA;1.234\n", "line 2: .* --decimal"),
        ("sku,quantity\nA,1,5\n", "line 2: it has a cell with no column"),
        ("sku,quantity,at\nA,1,01/02/2020\n", "line 2: .* --date-format"),
        ("sku,quantity\n1.23E+12,1\n", "line 2: .* has rounded"),
        ("sku,quantity\nA,1\nTotal,1\n", "line 3: .* sum"),
        ("sku,change\nA,1\n", 'line 2: the movement lacks "id"'),
        ("sku,quantity,Warehouse\nA,1,wh_1\nA,2,wh_2\n", "line 3: it has another warehouse"),
        ("sku,quantity,date,time\nA,1,2020-01-01,08:00\n", "both stand for 'at'"),
        ('sku,quantity\n"A,1\nB,2\n', "line 2: .* quotes"),
        (b"sku,quantity\nCaf\xe9,1\n", "line 2 is not UTF-8"),
        ('{"sku": "A", "quantity": 1}\n{"sku": \n', "line 2 is not valid JSON"),
        ("A,1\n", "no header row"),
    ],
)
def test_a_row_that_is_wrong_or_ambiguous_is_named(data, problem):
    with pytest.raises(BadInput, match=problem):
        read(data)


def test_options_settle_what_is_ambiguous():
    (body,) = read("sku;quantity;at\nA;1.234;01/02/2020\n", decimal=",", date_format="%d/%m/%Y")
    assert (body["quantity"], body["at"]) == ("1234", "2020-02-01T00:00:00")


def test_a_date_format_with_the_month_twice_is_named():
    with pytest.raises(BadInput, match="%M the minute"):
        read("sku,quantity,at\nA,1,01/02/2020 08:00\n", date_format="%d/%m/%Y %H:%m")


def test_a_catalog_table_has_lists_and_leaves_empty_cells_out():
    data = 'sku,name,images,packaging\nA,,a.jpg|b.jpg,"[{""name"": ""case"", ""units"": 12}]"\n'
    packaging = [{"name": "case", "units": 12}]
    assert read(data, "catalog") == [{"sku": "A", "images": ["a.jpg", "b.jpg"], "packaging": packaging}]


def test_a_table_for_a_handler_keeps_its_names_and_text():
    assert read("Orders\nOrder No;Total\n007;1,50\n", None) == [{"Order No": "007", "Total": "1,50"}]


@pytest.mark.parametrize(
    ("unread", "settled"),
    [
        ("sku,quantity,Counted\nA,1,13.12.2020 08:00", "sku,quantity,Counted,at\nA,1,13.12.2020 08:00,"),
        (
            '{"sku": "A", "quantity": 1, "t": "2020-12-13"}',
            '{"sku": "A", "quantity": 1, "t": "2020-12-13", "at": null}',
        ),
    ],
)
def test_a_date_under_another_name_is_not_silently_left_unread(unread, settled):
    with pytest.raises(BadInput, match="holds a date; rename it to `at`"):
        read(unread)
    assert read(settled)[0].get("at") is None
