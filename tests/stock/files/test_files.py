import json
from pathlib import Path

import pytest

from bundlehub.errors import BadInput
from bundlehub.stock.files.importing import Options, handler_bodies
from tests.support.depot import KEY, Depot


def read(data, key=KEY, **options):
    items = Depot().items(data, key, **options)
    return [item | {"quantity": str(item["quantity"])} if "quantity" in item else item for item in items]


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
        '\ufeff[{"SKU": "A", "Qty": 1}]'.encode("utf-16-le"),
        '{"quantity": 1, "items": [\n{"sku": "A"}]}',
        '{\n"sku": "A",\n"quantity": 1}',
    ],
)
def test_json_comes_as_lines_an_array_or_one_object(data):
    assert read(data) == [{"sku": "A", "quantity": "1"}]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ("sku,quantity\nA,1\n\nB,many\n", "line 4: quantity: 'many' is no number"),
        ("sku;quantity\nA;1.234\n", "line 2: .* --decimal"),
        ("sku,quantity\nA,1,5\n", "line 2: it has a cell with no column"),
        ("sku,quantity,at\nA,1,01/02/2020\n", "line 2: .* --date-format"),
        ("sku,quantity\n1.23E+12,1\n", "line 2: .* has rounded"),
        ("sku,quantity\nA,1\nTotal,3\n", "line 3: .* sum"),
        ("sku,change\nA,1\n", 'line 2: the movement lacks "id"'),
        ("sku,quantity,Warehouse\nA,1,wh_1\nA,2,wh_3\n", "line 3: 'Warehouse' names paris.wh_3"),
        ("sku,warehouse,quantity\nX,wh_3,4\n", "line 2: 'warehouse' names paris.wh_3"),
        ("source_code,sku,quantity\nnorth,A-1,60\nsouth,A-1,2\n", "line 2: 'source_code' is 'north'"),
        ("Halle,sku,quantity\nnorth,A-1,60\nsouth,A-1,2\n", "line 2 and line 3 .* differ in 'Halle'"),
        ("sku,lot,quantity\nA-1,L1,100\nA-1,L2,300\n", "line 2 and line 3 .* differ in 'lot'"),
        ("sku,location,quantity\nA-1,wh_1/Shelf 1,100\n", "line 2: .* only part of its location"),
        ("sku,lot,quantity\nA-1,L1,100\n", "line 2: .* 'lot' .* --sum-over lot"),
        ("sku,change,id\nA-1,-2,SO-1\nA-1,-2,SO-1\n", "line 2 and line 3 both move"),
        ("sku,quantity,date\nA,70,13.12.2020\n", "line 2: .* --counted"),
        ("sku,quantity\n,1\n", "line 2: .* --skip-empty"),
        ("sku,quantity\n", "no rows"),
        ("sku,wh_1,north\nA,1,2\n", "line 2: 'north' has a number, but is no known location"),
        ('[{"sku": "A", "quantity": 1}, {"sku": ', "not valid JSON after item 1"),
        (b"PK\x03\x04 cut off", "cannot be read as an XLSX"),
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
    (body,) = read(
        "sku;quantity;at\nA;1.234;01/02/2020\n", decimal=",", date_format="%d/%m/%Y", counted="opening"
    )
    assert (body["quantity"], body["at"]) == ("1234", "2020-02-01")


def test_a_closing_count_at_midnight_is_not_taken_for_the_days_opening():
    data = "sku,quantity,date\nA,70,2020-12-01 00:00:00\n"
    with pytest.raises(BadInput, match="padded"):
        read(data, counted="closing")
    assert read(data, counted="closing", date_format="%Y-%m-%d 00:00:00")[0]["at"] == "2020-12-01"


def test_a_date_format_with_the_month_twice_is_named():
    with pytest.raises(BadInput, match="%M the minute"):
        read("sku,quantity,at\nA,1,01/02/2020 08:00\n", date_format="%d/%m/%Y %H:%m")


def test_a_catalog_table_has_lists_and_leaves_empty_cells_out():
    data = 'sku,name,images,packaging\nA,,a.jpg|b.jpg,"[{""name"": ""case"", ""units"": 12}]"\n'
    packaging = [{"name": "case", "units": 12}]
    assert read(data, "catalog.web") == [{"sku": "A", "images": ["a.jpg", "b.jpg"], "packaging": packaging}]


def test_a_table_for_a_handler_keeps_its_names_and_text():
    Path("orders.csv").write_text("Orders\nOrder No;Total\n007;1,50\n")
    (body,) = handler_bodies(Depot().topology, Path("orders.csv"), Options())
    assert json.loads(body) == {"Order No": "007", "Total": "1,50"}


@pytest.mark.parametrize(
    "unread", ["sku,quantity,Counted\nA,1,13.12.2020 08:00", '{"sku": "A", "quantity": 1, "t": "2020-12-13"}']
)
def test_a_date_under_another_name_is_not_silently_left_unread(unread):
    with pytest.raises(BadInput, match="is the time, --column at="):
        read(unread)
    assert read(unread, ignore=["Counted", "t"])[0].get("at") is None


def test_rows_that_differ_in_a_column_are_added_up_on_request():
    data = "sku,lot,quantity\nA-1,L1,100\nB,,5\nA-1,L2,300.5\n"
    assert {item["sku"]: item["quantity"] for item in read(data, sum_over=["Lot"])} == {
        "A-1": "400.5",
        "B": "5",
    }
    with pytest.raises(BadInput, match="line 2 and line 5"):
        read(f"{data}A-1,L1,1\n", sum_over=["lot"])


def test_lots_that_were_counted_at_different_times_do_not_replace_each_other():
    data = "sku,lot,quantity,date\nA,L1,100,2020-01-01 08:00\nA,L2,300,2020-01-01 08:05\n"
    with pytest.raises(BadInput, match=r"line 2 and line 3 .* different times"):
        read(data, sum_over=["lot"])
    assert read(data, sum_over=["lot"], ignore=["date"]) == [{"sku": "A", "quantity": "400"}]


def test_a_column_that_tells_two_counts_of_a_sku_apart_is_not_offered_for_ignoring():
    data = "Halle,sku,quantity,at\nnorth,A,60,2020-01-01 08:00\nsouth,A,2,2020-01-01 08:05\n"
    with pytest.raises(BadInput, match=r"'Halle' \('north', 'south'\)") as refusal:
        read(data)
    assert "--ignore" not in str(refusal.value)
    assert len(read(data, ignore=["Halle"])) == 2


def test_all_unknown_columns_are_named_at_once_with_options_to_paste():
    data = "sku,quantity,Unit cost,Supplier No,Buyer,Spare\nA,1,,7,,\nB,1,,8,Ann,\n"
    with pytest.raises(BadInput) as refusal:
        read(data)
    assert "'Supplier No' ('7', '8'), 'Buyer' ('Ann')." in str(refusal.value)
    assert str(refusal.value).endswith("--ignore 'Supplier No' --ignore Buyer")


def test_translations_in_a_catalog_file_do_not_replace_each_other():
    with pytest.raises(BadInput, match="line 2 and line 3 both describe 'A-1'"):
        read("sku,Sprache,name\nA-1,,Mug\nA-1,de,Becher\n", "catalog.web")
    data = "sku,store_view_code,name\nA-1,,Mug\nA-1,de,Becher\n"
    with pytest.raises(BadInput, match="--only store_view_code="):
        read(data, "catalog.web")
    assert read(data, "catalog.web", only={"store_view_code": [""]}) == [{"sku": "A-1", "name": "Mug"}]
    assert len(read("sku,name,colour\nA-1,Mug,\nA-1,Mug,red\n", "catalog.web")) == 2


@pytest.mark.parametrize(
    ("cell", "constant", "expected"),
    [
        ("15.00", "EUR", ("15.00", "EUR")),
        ("15.00 USD", None, ("15.00", "USD")),
        ("USD 15.00", "EUR", ("15.00", "USD")),
        ("$1,215.00", "CAD", ("1215.00", "CAD")),
        ("15,00 €", None, ("15.00", "EUR")),
        ("15.00", None, "--constant currency=CODE"),
        ("$15.00", None, "several currencies.* --constant currency=CODE"),
        ("$15.00", "EUR", "but its currency is 'EUR'"),
        ("15.00 net", "EUR", "no currency"),
        ("not stocked", "EUR", "is no number"),
    ],
)
def test_a_price_gets_its_currency_from_its_cell_or_a_constant(cell, constant, expected):
    def load():
        constants = {"currency": constant} if constant else {}
        return read(f"sku;price\nA;{cell}\n", "pricing.paris.wh_1", constants=constants)

    if isinstance(expected, str):
        with pytest.raises(BadInput, match=expected):
            load()
    else:
        assert [(item["price"], item["currency"]) for item in load()] == [expected]


def test_cells_may_have_a_declared_unit_a_dotnet_time_or_images_with_commas():
    data = "sku,quantity,at\nA,1.5 kg,/Date(1593583200000)/\n"
    with pytest.raises(BadInput, match="'kg' is not among the declared units"):
        read(data)
    assert read(data, units=["KG"])[0]["quantity"] == "1.5"
    data = 'sku,images\nA,"a.jpg, b.jpg"\nB,"https://x/w_1,h_1/a.jpg,https://x/b.jpg"\n'
    assert [item["images"] for item in read(data, "catalog.web")] == [
        ["a.jpg", "b.jpg"],
        ["https://x/w_1,h_1/a.jpg", "https://x/b.jpg"],
    ]


def test_the_lines_of_an_order_become_one_movement_or_get_ids_of_their_own():
    data = "sku,change,order,line\nA-1,-2,SO-1,1\nA-1,-2,SO-1,2\n"
    assert read(data, columns={"id": "order"}, sum_over=["line"]) == [
        {"sku": "A-1", "change": -4, "id": "SO-1"}
    ]
    assert [item["id"] for item in read(data, columns={"id": "order+line"})] == ["SO-1 1", "SO-1 2"]


def test_a_column_that_was_named_must_be_there():
    with pytest.raises(BadInput, match="no column 'OnHand', but 'sku', 'quantity'"):
        read("sku,quantity\nA,1\n", columns={"quantity": "OnHand"})


def test_a_location_that_two_cities_have_needs_its_city():
    depot = Depot(locations={"paris": ["main"], "lyon": ["main", "east"]})
    with pytest.raises(BadInput, match=r"could be lyon\.main or paris\.main"):
        depot.pack("sku,quantity,location\nA,1,main\n", "inventory")
    with pytest.raises(BadInput, match="line 3: it names no location"):
        depot.pack("sku,quantity,location\nA,1,east\nB,1,\n", "inventory")
    data = "sku,quantity,location,city\nA,1,main,Paris\nA,2,East,\nA,3,lyon.main,\n"
    keys = [key for key, _ in depot.pack(data, "inventory")]
    assert keys == ["inventory.paris.main", "inventory.lyon.east", "inventory.lyon.main"]


def test_a_handler_that_listens_in_still_gets_one_whole_row_a_message():
    audit = {"per": "once", "bindings": ["inventory.#"], "handler": "audit:record"}
    depot = Depot(builders={"inventory": None, "audit": audit})
    bodies = [body for _, body in depot.pack("SKU,qty,note\nA,1,recounted\nB,2,\n")]
    assert [(json.loads(body)["sku"], json.loads(body).get("note")) for body in bodies] == [
        ("A", "recounted"),
        ("B", None),
    ]
    assert [depot.read(body).updates[0].quantity for body in bodies] == [1, 2]


def test_a_row_that_names_its_location_is_no_price_for_the_whole_city():
    depot = Depot(locations={"paris": ["wh_1"]}, builders={"pricing": {"bindings": ["pricing.{city}.all"]}})
    messages = depot.pack("sku,price,currency,location\nA,1,USD,\nB,2,USD,wh_1\n", "pricing.paris.all")
    assert [key for key, _ in messages] == ["pricing.paris.all", "pricing.paris.wh_1"]
