import json

from click.testing import CliRunner

from bundlehub.cli import main
from tests.web.samples import store


def search(*arguments):
    result = CliRunner().invoke(main, ["search", *arguments])
    assert result.exit_code == 0, result.output
    return result


def test_a_typed_version_filters_and_names_the_release_that_fits():
    store("acme/PagerBundle", tags={"v6.9.1": "^6.4", "v5.9.0": "^5.4"})
    table = search("pager", "5.4").stdout
    assert "v5.9.0" in table and "v6.9.1" not in table
    (row,) = json.loads(search("pager symfony 5.4", "--json").stdout)
    assert (row["latest"], row["release"]) == ("v6.9.1", "v5.9.0")
    assert search("pager", "symfony", "8.1").output == "no bundle with a release for Symfony 8.1 matches\n"


def test_a_table_offers_near_misses_and_json_does_not():
    store("acme/SnappyBundle")
    for words, hint in (("snapy", "did you mean: snappy"), ("snappy menu", "some of the words")):
        result = search(words)
        assert hint in result.stderr and "acme/SnappyBundle" in result.stdout
        assert json.loads(search(words, "--json").stdout) == []
