from unittest.mock import patch

import pytest
from click.testing import CliRunner

from bundlehub import Facts, get_bundle, rule
from bundlehub.cli import main
from bundlehub.errors import MissingRule, SettingsError
from bundlehub.models.bundles.scores import rescore
from bundlehub.models.queues.failures import Failure
from bundlehub.scoring.registry import RULES
from bundlehub.scoring.total import Scorer
from tests.web.samples import change, store


@pytest.fixture(autouse=True)
def own_rules():
    with patch.dict(RULES):
        yield


def add_changelog_rule():
    @rule(weight=25)
    def changelog_kept(bundle):
        return bundle.extras["changelog"], f"{bundle.tags[0]['name']} of {bundle.package}: {bundle.readme}"


def given(name):
    return next(each for each in get_bundle("acme/FooBundle").score_details if each.rule == name)


def test_a_rule_stands_beside_the_built_in_ones_and_weights_can_change_it(database):
    add_changelog_rule()
    bundle = store("acme/FooBundle", readme="Hi", extras={"changelog": 0.5})

    mark = given("changelog_kept")
    assert (mark.points, mark.most, mark.reason) == (10, 20, "v1.0.0 of acme/foo-bundle: Hi")
    rescore([bundle.id], {"changelog_kept": 100})
    assert (given("changelog_kept").points, given("symfony").most) == (25, 12)


def test_a_rule_that_raises_costs_only_its_points_and_is_a_failure_until_it_succeeds(database):
    add_changelog_rule()
    bundle = store("acme/FooBundle")
    rescore([bundle.id], {})

    (failure,) = Failure.select()
    assert failure.reason == "acme/FooBundle: rule changelog_kept: KeyError: 'changelog'"
    assert given("changelog_kept").points == 0
    assert "KeyError" not in given("changelog_kept").reason
    change(bundle, extras={"changelog": 1})
    rescore([bundle.id], {})
    assert (get_bundle(bundle.name).score, Failure.select().count()) == (bundle.score + 20, 0)


def test_a_process_that_lacks_a_rule_does_not_score_until_it_is_retired(database):
    add_changelog_rule()
    bundle = store("acme/FooBundle", extras={"changelog": 1})
    del RULES["changelog_kept"]

    with pytest.raises(MissingRule, match=f"changelog_kept.*{__name__}"):
        rescore([bundle.id], {})
    assert given("changelog_kept").points == 20
    assert CliRunner().invoke(main, ["rules"]).stdout.split()[-4:] == ["changelog_kept", "-", __name__, "no"]
    assert CliRunner().invoke(main, ["rules", "--forget", "changelog"]).exit_code == 1
    assert CliRunner().invoke(main, ["rules", "--forget", "changelog_kept"]).exit_code == 0
    rescore([bundle.id], {})
    assert len(get_bundle(bundle.name).score_details) == len(RULES)


@pytest.mark.parametrize("mark", [None, 1, (2, "a"), (-1, "a"), (float("nan"), "a"), ("1", "a"), (1, None)])
def test_a_wrong_result_is_the_rules_failure(mark):
    @rule(weight=10)
    def odd(bundle):
        return mark

    result = Scorer({}).score(Facts())
    assert "a share from 0 to 1" in str(result.errors["odd"])
    assert result.details[-1]["points"] == 0


def test_a_taken_name_or_a_wrong_weight_is_refused_at_once():
    def stars(bundle):
        return 1, "mine"

    for weight, words in ((1, "has that name"), (-1, "weight"), ("10", "weight")):
        with pytest.raises(SettingsError, match=words):
            rule(weight=weight)(stars)


def test_a_rule_that_exits_costs_only_its_points():
    @rule(weight=10)
    def scanner(bundle):
        raise SystemExit(2)  # As a tool's main() does.

    score = Scorer({}).score(Facts(stars=100))
    assert score.total > 0 and list(score.errors) == ["scanner"]
