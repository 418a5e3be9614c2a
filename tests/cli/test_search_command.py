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


def test_a_table_and_json_have_the_same_bundles_and_a_typo_gets_a_spelling():
    store("acme/SnappyBundle")
    result = search("snappy", "menu")
    assert "acme/SnappyBundle" in result.stdout and not result.stderr
    assert [row["name"] for row in json.loads(search("snappy menu", "--json").stdout)] == [
        "acme/SnappyBundle"
    ]
    assert search("snapy").stderr == "no bundle matches\ndid you mean: snappy\n"


def test_show_suggests_alternatives_for_the_chosen_version():
    store("old/MenuBundle", archived=True)
    store("new/MenuBundle")

    def show(*options):
        return CliRunner().invoke(main, ["show", "old/MenuBundle", *options]).stdout

    assert "Alternatives:   new/MenuBundle (suggestions" in show()
    assert json.loads(show("--json"))["alternatives"] == ["new/MenuBundle"]
    assert json.loads(show("--json", "--symfony", "5.4"))["alternatives"] == []
