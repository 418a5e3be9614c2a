import json
import tracemalloc
from contextlib import redirect_stdout

import pytest

from bundlehub.cli.output import print_json_array, print_table


def peak_mb(action, path):
    with path.open("w") as file, redirect_stdout(file):
        tracemalloc.start()
        action()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak / 1e6


def test_columns_are_aligned_and_a_huge_cell_widens_no_other_row(capsys):
    print_table(["Name", ">Units"], [("bolt", 5), ("x" * 100_000, None), ("washer\x1b", 12_000_000)])
    assert capsys.readouterr().out.splitlines() == [
        "Name       Units",
        "bolt           5",
        "x" * 100_000 + "         -",
        "washer  12000000",
    ]


def test_no_rows_give_the_headers_or_the_line_for_that(capsys):
    print_table(["Name", ">Units"], [])
    print_table(["Name"], iter([]), empty="No stock.")
    print_json_array(iter([]))
    assert capsys.readouterr().out == "Name  Units\nNo stock.\n[]\n"


def test_long_listings_are_whole_and_take_little_memory(tmp_path):
    def rows():
        return ([number, "x" * 10_000] for number in range(2000))

    assert peak_mb(lambda: print_table(["Id", "Text"], rows()), tmp_path / "table") < 8
    lines = (tmp_path / "table").read_text().splitlines()
    assert [line.split()[0] for line in lines] == ["Id", *map(str, range(2000))]
    assert peak_mb(lambda: print_json_array(rows()), tmp_path / "json") < 8
    assert json.loads((tmp_path / "json").read_text()) == list(rows())


def test_json_from_another_encoder_holds_nothing_that_a_terminal_obeys(capsys):
    print_json_array(["é\x9b😀"], lambda item: json.dumps(item, ensure_ascii=False))
    text = capsys.readouterr().out
    assert text.isascii() and json.loads(text) == ["é\x9b😀"]


def test_an_array_that_is_cut_short_by_a_fault_is_not_valid_json(capsys):
    def rows():
        yield "x" * 2_000_000
        raise OSError

    with pytest.raises(OSError):
        print_json_array(rows())
    with pytest.raises(ValueError):
        json.loads(capsys.readouterr().out)
