"""Small files that would take much time or memory, read by a process that is allowed little of either."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bundlehub.errors import LimitExceeded
from tests.support.depot import Depot
from tests.support.xlsx import HEADER, number, row, text, xlsx

MB = 1024 * 1024
ONE_ROW = HEADER + row(text("A"), number(1))
READ_UNDER_A_CAP = """
import io, resource, sys
from pathlib import Path
from bundlehub.errors import Lasting
from bundlehub.settings import get_settings
from bundlehub.stock.files.importing import Destination, Options, Shipment
from bundlehub.stock.queues.topology import topology_of

to = Destination(topology_of(get_settings()), "inventory.paris.wh_1")
resource.setrlimit(resource.RLIMIT_DATA, (300 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for name in sys.argv[1:]:
    try:
        print(Shipment(to, Path(name), Options(), io.BytesIO()).rows, "read")
    except Lasting as error:
        print(str(error)[:200])
"""


def files():
    """Each file, with a part of the answer that it must get."""
    padding = bytes(MB // 4)
    named = row(*map(text, ["sku", "quantity", "name"]))
    long_names = "".join(row(text(n), number(1), '<c t="s"><v>0</v></c>') for n in range(5000))
    yield '[{"sku": "A", "quantity": 1, "note": ' + "[" * 20_000 + "]" * 20_000 + "}]", "limits.json_depth"
    yield '{"sku": "A", "quantity": 1, "note": ' + "[" * 20_000 + "]" * 20_000 + "}", "limits.json_depth"
    yield '[{"note": [' + "1," * 1_100_000 + "1]}]", "item 1 is larger than"
    yield '{"note": [' + "[]," * 4_000_000 + "1]}", "line 1 is larger than"
    yield '{\n"note": "' + "x" * 17 * MB + '"}', "it is larger than"
    yield '[{"quantity": ' + "9" * 10_000 + "}]", "more than 2,000 digits"
    yield '[{"quantity": 1e' + "9" * 100 + "}]", "not valid JSON"
    yield "," * 30 * MB, "line 1 has more than 1,048,576 characters"
    yield "sku,quantity\nA,1" + "," * 30 * MB, "line 2 has more than 1,048,576 characters"
    yield "sku,quantity" + "," * 100_000, "more than 5,000 columns"
    yield "sku,quantity\nA,1" + ',"\n"' * MB, "the row at line 2 has more than"
    yield f"sku,quantity,at\nA,1,a{' ' * 120_000}b", "line 2: at:"
    yield f"sku,quantity,{'x' * 100_000}\nA,1,1", "the name of a column has more than"
    yield "sku,quantity" + "," * 4900 + "".join(f"\n{n},1" for n in range(20_000)), "missing cells"
    titles = (",".join(f"{n}a{i};{n}b{i}|{n}c{i}" for i in range(4900)) for n in range(19))
    yield "\n".join([*titles, "sku,quantity", "A,1"]), "1 read"
    yield json.dumps({**dict.fromkeys(range(8000)), "items": [{}] * 50_000}), 'fields beside "items"'
    yield xlsx(ONE_ROW + '<row r="2000000000"/>'), "more than 1,048,576 rows"
    yield xlsx(ONE_ROW + "".join(f'<row r="{n}"><c r="XFD{n}"/></row>' for n in range(3, 5003))), "1 read"
    yield xlsx(ONE_ROW + '<row><c r="XFD3"><v>1</v></c></row>'), "more than 5,000 columns"
    yield xlsx(ONE_ROW, styles="<xf/>" * 4_000_000), "more than 100 times its size"
    yield xlsx(ONE_ROW, styles="<xf/>" * 110_000), "more than 100,000 styles"
    yield xlsx(ONE_ROW, after="<a/>" * 5_000_000, padding=padding), "more than 100 times its size"
    yield xlsx(ONE_ROW, texts=f"<si><t>{'x' * 2 * MB}</t></si>"), "a cell has more than"
    yield xlsx(ONE_ROW, texts=f"<si>{'<r><t>xxxxxxxx</t></r>' * 20_000}</si>"), "a cell has more than"
    yield xlsx(named + long_names, texts=f"<si><t>{'x' * 100_000}</t></si>"), "its cells hold more than"
    yield xlsx(ONE_ROW, after="<a>" * 100_000), "more than 64 levels"
    yield xlsx(ONE_ROW, after=f'<a b="{"x" * 3 * MB}"/>'), "a tag of its XML has more than"
    yield xlsx(ONE_ROW, prolog='<!DOCTYPE a [<!ENTITY b "c">]>'), "declares a document type"
    yield xlsx(ONE_ROW, after='<mergeCells><mergeCell ref="A2:XFD1048576"/></mergeCells>'), "1 read"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_no_small_file_takes_much_time_or_memory():
    Depot()
    expected = {}
    for n, (data, answer) in enumerate(files()):
        Path(f"file-{n}").write_bytes(data.encode() if isinstance(data, str) else data)
        expected[f"file-{n}"] = answer
    done = subprocess.run([sys.executable, "-c", READ_UNDER_A_CAP, *expected], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for answer, line in zip(expected.values(), done.stdout.splitlines(), strict=True):
        assert answer in line


def test_the_texts_of_a_workbook_have_a_limit_together(monkeypatch):
    monkeypatch.setattr("bundlehub.stock.files.limits.LARGEST_TEXTS", MB)
    with pytest.raises(LimitExceeded, match="its texts take more than 1 MB"):
        Depot().items(xlsx(ONE_ROW, texts=f"<si><t>{'x' * 1000}</t></si>" * 1100))
