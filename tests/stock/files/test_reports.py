"""Tab-separated files come with quoting from spreadsheets, and without it from other systems."""

import pytest

from bundlehub.errors import BadInput
from tests.support.depot import Depot

TITLES = ['"Big mug', "Cap", 'Ruler 12"', '"Best" pen']


def skus(data):
    return [item["sku"] for item in Depot().items(data, snapshot=True)]


@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("line", ["{name},{sku},{quantity}\n", "{sku},{quantity},{name}\r\n"])
def test_a_title_that_starts_with_a_quote_takes_in_no_other_row(separator, count, line):
    data = "Listings\n\n" + line.format(name="name", sku="sku", quantity="quantity")
    data += "".join(
        line.format(name=name, sku=sku, quantity=1) for name, sku in zip(TITLES[:count], "ABCD", strict=False)
    )
    assert skus(data.replace(",", separator)) == list("ABCD"[:count])


@pytest.mark.parametrize(
    ("cell", "name"), [('"12"" ruler"', '12" ruler'), ('"Mug\nred"', "Mug\nred"), ('"Mug\tred"', "Mug\tred")]
)
def test_a_spreadsheets_quotes_are_still_read(cell, name):
    assert Depot().items(f"sku\tname\nA\t{cell}\n", "catalog.web") == [{"sku": "A", "name": name}]


def test_rows_of_uneven_length_within_quotes_are_refused():
    with pytest.raises(BadInput, match=r"line 2: .* up to line 4; check its quotes"):
        skus('sku\tquantity\tname\nA\t1\t"Big mug\nB\t2\nC\t3\tRuler 12"\n')
