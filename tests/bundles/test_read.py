import json

import pytest
from click.testing import CliRunner

from bundlehub import find_bundles, get_bundle
from bundlehub.bundles import read as reading
from bundlehub.cli import main
from bundlehub.errors import BadInput
from bundlehub.models.bundles import lookups
from tests.web.samples import change, store


@pytest.fixture(autouse=True)
def rows(database, monkeypatch):
    monkeypatch.setattr(reading, "PAGE_SIZE", 2)
    return [
        store("acme/PdfBundle", stars=900, extras={"changelog": {"present": True}}),
        store("acme/OldPdfBundle", stars=50, tags={"v1.0.0": "^5.4"}, idle=400),
        store("other/SecretBundle", stars=200, public=False),
    ]


def names(*words, **filters):
    return [bundle.name.partition("/")[2] for bundle in find_bundles(*words, **filters)]


def test_a_bundle_has_every_key_of_show_as_a_typed_attribute(rows):
    bundle = get_bundle("acme/pdf-bundle")

    assert bundle.as_json() == lookups.in_full(rows[0]) | {"alternatives": []}
    assert bundle == get_bundle("https://github.com/ACME/pdfbundle.git")
    assert bundle.tags[0].name == bundle.tags[0]["name"] == "v1.0.0"
    assert bundle.commits[0].date < bundle.added_at
    assert sum(each.points for each in bundle.score_details) == bundle.score
    assert bundle.extras == {"changelog": {"present": True}}
    assert find_bundles().first().as_json().items() <= bundle.as_json().items()
    assert get_bundle("acme/NoSuchBundle") is get_bundle("no reference") is None


def test_filters_combine_with_words():
    assert names() == ["PdfBundle", "SecretBundle", "OldPdfBundle"]
    assert names("pdf", symfony="7.4") == names(symfony="7.4", public_only=True) == ["PdfBundle"]
    assert names("pdf", lacks_symfony="7.4") == names(lacks_symfony="7") == ["OldPdfBundle"]
    assert names(owner="Other") == names(sort="newest")[:1] == ["SecretBundle"]
    assert names("pdf", status="abandoned") == names(status=["gone"]) == []
    assert (find_bundles("pdf").count(), find_bundles(public_only=True).count()) == (2, 2)


def test_a_bundle_whose_score_changes_meanwhile_comes_once_and_a_hidden_one_never(rows):
    found = iter(find_bundles())
    seen = [next(found).name]
    change(rows[0], score=0)
    assert [*seen, *(each.name for each in found)] == [rows[0].name, rows[2].name, rows[1].name]

    change(rows[2], public=True)
    found = iter(find_bundles(public_only=True))
    next(found)
    change(rows[0], public=False)
    assert [each.name for each in found] == [rows[1].name]


def test_a_wrong_filter_is_refused_at_the_call():
    for wrong in ({"symfony": "7.9"}, {"lacks_symfony": "x"}, {"status": "removed"}, {"sort": "worst"}):
        with pytest.raises(BadInput):
            find_bundles(**wrong)


def test_list_tells_which_bundles_lack_a_version():
    (row,) = json.loads(CliRunner().invoke(main, ["list", "--lacks-symfony", "7.4", "--json"]).stdout)

    assert (row["name"], row["symfony"]) == ("acme/OldPdfBundle", ["5.4"])
