import json
import time
from itertools import product

import pytest

from bundlehub.errors import LimitExceeded


def test_each_package_takes_the_smallest_step_that_works(app):
    app.has("a/ready-bundle", v1_0="^6.4 || ^7.0", v1_1="^7.0")
    app.has("a/minor-bundle", v1_0="^6.4", v1_1="^6.4", v1_2="^7.0", v1_3="^7.0", v2_0="^7.0")
    app.has("a/major-bundle", v1_0="^6.4", v2_0="^7.0", v2_1="^7.0", v3_0="^8.0")
    app.has("a/quiet-library", v1_0=None, v1_1=None)
    assert app.moves() == {
        "a/ready-bundle": ("ready", None, None),
        "a/minor-bundle": ("upgrade", "1.2.0", None),
        "a/major-bundle": ("upgrade", "2.0.0", "^2.0"),
    }
    rows = app.rows()
    assert [rows[f"a/{name}-bundle"].newest for name in ("ready", "minor", "major")] == [
        "1.1.0",
        "2.0.0",
        "2.1.0",
    ]
    assert (rows["symfony/framework-bundle"].version, rows["symfony/framework-bundle"].constraint) == (
        "v7.4.3",
        "7.4.*",
    )


def test_siblings_move_together(app):
    app.has("a/2fa-bundle", v1_0="^6.4", v2_0="^7.0")
    for version in ("1.0.0", "2.0.0"):
        app.publish("a/2fa-totp", version, require={"a/2fa-bundle": "self.version"})
    app.install("a/2fa-totp", "1.0.0", "^1.0")
    assert app.moves() == dict.fromkeys(["a/2fa-bundle", "a/2fa-totp"], ("upgrade", "2.0.0", "^2.0"))


def test_a_package_that_is_new_comes_in_its_latest_release(app):
    app.has("a/b", v1_0="^6.4")
    app.publish("a/b", "1.1.0", require={"a/new": "^1.0"})
    for minor in range(9):
        app.publish("a/new", f"1.{minor}.0", require={"php": ">=8.4" if minor > 5 else ">=8.1"})
    app.advise("a/new", "A-1", "*")  # So that it has a row.
    assert app.rows()["a/new"].version == "1.5.0"


def test_a_constraint_counts_for_more_than_locked_versions(app):
    for name in ("a/x", "a/y"):
        app.has(name, None, v1_0=None, v1_1=None)
    app.publish("a/b", "1.0.0", "^6.4", require={"a/x": "*", "a/y": "*"})
    app.publish("a/b", "1.1.0", "^7.0", require={"a/x": "^1.1", "a/y": "^1.1"})
    app.publish("a/b", "2.0.0", "^7.0", require={"a/x": "*", "a/y": "*"})
    app.install("a/b", "1.0.0", "^1.0")
    assert app.moves() == dict.fromkeys(["a/b", "a/x", "a/y"], ("upgrade", "1.1.0", None))


def test_versions_beyond_symfonys_numbers_are_ordered(app):
    app.has("a/sdk", "^3.99", v3_99="^6.4", v3_299="^6.4", v3_300="^7.0")
    app.has("a/stubs", "2023.3.*", v2023_3="^6.4", v2024_1="^7.0")
    assert app.moves() == {
        "a/sdk": ("upgrade", "3.300.0", None),
        "a/stubs": ("upgrade", "2024.1.0", "^2024.1"),
    }


def test_a_downgrade_is_the_last_resort(app):
    app.has("a/b", v1_5="^6.4", v1_0="^6.4 || ^7.0")
    assert app.moves() == {"a/b": ("upgrade", "1.0.0", None)}
    assert "older than the installed" in app.rows()["a/b"].reason
    app.publish("a/b", "1.6.0", "^7.0")
    assert app.moves() == {"a/b": ("upgrade", "1.6.0", None)}


def test_an_old_release_with_no_upper_bound_is_no_plan(app):
    app.has("a/b", "^2.0", v2_0="^6.4", v1_0=">=2.1")
    assert app.moves() == {"a/b": ("blocked", None, None)}
    assert "the older 1.0.0 would install" in app.rows()["a/b"].reason


def test_a_new_constraint_is_better_than_such_a_release_or_one_with_an_advisory(app):
    app.has("a/old-bundle", v1_5="^6.4", v1_0=">=2.1", v2_0="^7.0")
    app.has("a/flawed", v1_0="^6.4", v1_1="^7.0", v2_0="^7.0")
    app.advise("a/flawed", "A-1", "<2")
    assert app.moves() == dict.fromkeys(["a/old-bundle", "a/flawed"], ("upgrade", "2.0.0", "^2.0"))


def test_a_plugin_may_require_the_application_and_a_list_of_flaws_may_name_it(app):
    app.manifest["name"] = "a/shop"
    app.publish("a/plugin", "1.0.0", require={"a/shop": "^3.0"})
    app.publish("a/advisories", "1.0.0", conflict={"a/shop": "<2.0"})
    for name in ("a/plugin", "a/advisories"):
        app.install(name, "1.0.0", "^1.0")
    assert app.plan().complete


def test_stability_is_composers(app):
    app.has("a/b", v1_0="^6.4")
    app.publish("a/b", "1.1.0-beta1", "^7.0")
    assert app.moves()["a/b"][0] == "blocked"
    app.manifest["require"]["a/b"] = "^1.0@beta"
    assert app.moves() == {"a/b": ("upgrade", "1.1.0-beta1", None)}
    app.publish("a/b", "1.2.0", "^7.0")
    assert app.moves() == {"a/b": ("upgrade", "1.2.0", None)}


def test_a_branch_moves_to_its_head_or_to_a_tag_of_another_branch(app):
    alias = {"extra": {"branch-alias": {"dev-main": "1.x-dev"}}}
    app.publish("a/b", "dev-main", "^6.4", time="2026-01-01", **alias)
    app.install("a/b", "dev-main", "1.x-dev")
    app.publish("a/b", "v2.0.0", "^7.0", time="2025-01-01")
    assert app.moves() == {"a/b": ("upgrade", "v2.0.0", "^2.0")}
    app.publish("a/b", "dev-main", "^6.4 || ^7.0", **alias)
    assert app.moves() == {"a/b": ("upgrade", "dev-main", None)}
    assert " a/b " in app.plan().commands[-1]


def test_an_inline_alias_satisfies_other_packages(app):
    app.publish("a/b", "dev-fix", "^6.4 || ^7.0")
    app.install("a/b", "dev-fix", "dev-fix as 1.2.0")
    app.publish("a/c-bundle", "1.0.0", "^6.4 || ^7.0", require={"a/b": "^1.1"})
    app.install("a/c-bundle", "1.0.0", "^1.0")
    assert app.moves() == {"a/c-bundle": ("ready", None, None)}


def test_the_applications_own_conflict_replace_and_provide_count(app):
    app.has("a/b", v1_0="^6.4", v1_1="^7.0")
    app.publish("a/b", "1.2.0", "^7.0", require={"a/polyfill": "^1.0", "a/virtual": "^2.0"})
    app.manifest |= {
        "conflict": {"a/b": "1.1.*"},
        "replace": {"a/polyfill": "*"},
        "provide": {"a/virtual": "2.0"},
    }
    assert app.moves() == {"a/b": ("upgrade", "1.2.0", None)}


def test_a_package_that_another_comes_to_replace_says_so(app):
    app.has("a/old-bundle", v1_0="^6.4")
    app.has("a/b", v1_0="^6.4")
    app.publish("a/b", "1.1.0", replace={"a/old-bundle": "self.version"})
    assert app.rows()["a/old-bundle"].reason == "a/b 1.1.0 stands in for it, so Composer removes it"


def test_packages_that_only_need_each_other_stand_in_for_nothing(app):
    app.publish("a/b", "1.0.0", "^6.4")
    app.install("a/b", "1.0.0", "^1.0")
    app.publish("a/b", "2.0.0", require={"a/ping": "*", "a/missing": "*"})
    app.publish("a/ping", "1.0.0", require={"a/pong": "*"}, replace={"a/b": "*"})
    app.publish("a/pong", "1.0.0", require={"a/ping": "*"})
    assert not app.plan().complete


def test_a_plugin_for_composer_1_and_a_missing_extension_are_passed_over(app):
    app.has("a/b", v1_0="^6.4")
    app.publish("a/b", "1.1.0", require={"composer-plugin-api": "^1.0"})
    app.publish("a/b", "1.2.0", require={"ext-gd": "*"})
    app.publish("a/b", "1.3.0", require={"ext-intl": "*"})
    app.manifest["config"] = {"platform": {"ext-gd": False}}
    assert app.moves() == {"a/b": ("upgrade", "1.3.0", None)}
    assert any("ext-intl" in note for note in app.plan().notes)


def test_php_rises_as_little_as_it_can(app):
    app.has("a/b", v1_0="^6.4", v2_0="^7.0")
    app.publish("a/b", "1.1.0", "^7.0", require={"php": ">=8.3"})
    app.manifest["require"]["php"] = ">=8.1"
    app.manifest["config"] = {"platform": {"php": "8.1.0"}}
    php = app.rows()["php"]
    assert (php.installed, php.verdict, php.version, php.constraint) == ("8.1.0", "upgrade", "8.2.0", None)
    assert json.loads(app.plan().composer_json)["config"] == {"platform": {"php": "8.2.0"}}
    assert app.moves() == {"a/b": ("upgrade", "2.0.0", "^2.0")}
    assert app.moves(php="8.3") == {"a/b": ("upgrade", "1.1.0", None)}
    app.manifest["require"]["php"] = "~8.1.0"
    assert app.rows()["php"].constraint == "^8.2"
    assert "php" not in app.rows("6.4")


def test_a_requirement_on_64_bit_php_holds_and_rises_too(app):
    app.manifest["require"] |= {"php": ">=8.1", "php-64bit": ">=8.3"}
    assert app.plan().php == "8.3.0"
    app.manifest["require"]["php-64bit"] = "~8.1.0"
    written = json.loads(app.plan().composer_json)["require"]
    assert (written["php"], written["php-64bit"], app.rows()["php"].constraint) == (">=8.1", "^8.2", "^8.2")


def test_a_fixed_php_that_is_too_old_blocks(app):
    plan = app.plan(php="8.1")
    assert (plan.rows[0].package, plan.rows[0].verdict) == ("php", "blocked")
    assert "needs php >=8.2, but the plan is for PHP 8.1" in plan.rows[0].reason
    assert not plan.complete and not plan.commands


def test_a_release_with_an_advisory_is_left_or_passed_over(app):
    app.has("a/live-bundle", v1_0="^6.4 || ^7.0", v1_1="^7.0", v1_2="^7.0")
    app.advise("a/live-bundle", "A-1", "<1.2")
    app.has("a/stuck-bundle", v1_0="^6.4 || ^7.0")
    app.advise("a/stuck-bundle", "A-2", "<1.2")
    assert app.moves() == {
        "a/live-bundle": ("upgrade", "1.2.0", None),
        "a/stuck-bundle": ("ready", None, None),
    }
    found = [(each["id"], each["fixed"]) for row in app.plan().rows for each in row.advisories]
    assert found == [("A-1", True), ("A-2", False)]


def test_anything_is_better_than_a_release_that_composer_refuses(app):
    app.has("a/major", v1_0=None, v2_0=None)
    app.has("a/back", v1_5=None, v1_0=None)
    app.has("a/newer-php", v1_0=None)
    app.publish("a/newer-php", "1.1.0", require={"php": ">=8.3"})
    for name, affected in (("a/major", "<2"), ("a/back", ">=1.5"), ("a/newer-php", "<1.1")):
        app.advise(name, "A-1", affected)
    assert app.moves() == {
        "a/major": ("upgrade", "2.0.0", "^2.0"),
        "a/back": ("upgrade", "1.0.0", None),
        "a/newer-php": ("upgrade", "1.1.0", None),
    }
    assert app.plan().complete
    app.manifest["config"] = {"policy": False}
    assert set(app.moves().values()) == {("ready", None, None)}


def test_a_bundle_that_only_allows_the_target_is_undeclared(app):
    app.has("a/open-bundle", v1_0=">=2.1", v1_1="^7.0")
    app.has("a/silent-bundle", v1_0=None)
    app.has("a/moving-bundle", v1_0="^6.4", v1_1=">=2.1", v1_2="^7.0")
    rows = app.rows()
    assert (
        "open-ended" in rows["a/open-bundle"].reason and "1.1.0 declares it" in rows["a/open-bundle"].reason
    )
    assert (rows["a/silent-bundle"].verdict, rows["a/moving-bundle"].version) == ("undeclared", "1.2.0")


def test_a_discontinued_component_is_not_held_to_the_target(app):
    app.has("symfony/templating", "6.4.*", v6_4=None)
    assert app.plan().complete and "symfony/templating" not in app.rows()


def test_only_flex_takes_a_discontinued_component_along_to_its_last_minor(app):
    app.has("symfony/templating", "5.4.*", v5_4=None, v6_4=None)
    assert "symfony/templating" not in app.rows("6.4")
    app.use_flex()
    assert app.rows("6.4")["symfony/templating"].constraint == "6.4.*"


def test_a_lock_alone_gives_a_plan_and_says_what_it_assumed(app):
    app.has("a/x", None, v1_0="^6.4", v1_1="^7.0")
    app.publish("a/b", "1.0.0", "^6.4", require={"a/x": "^1.0"})
    app.publish("a/b", "2.0.0", "^7.0", require={"a/x": "^1.0"})
    app.install("a/b", "1.0.0")
    plan, rows = app.plan(alone=True), app.rows(alone=True)
    assert [(rows[name].direct, rows[name].version) for name in ("a/b", "a/x")] == [
        (True, "2.0.0"),
        (False, "1.1.0"),
    ]
    assert plan.composer_json is None and "inferred" in plan.notes[0]


def test_the_solver_stops_at_its_time_limit(app):
    # More pigeons than holes, which no solver of this kind refutes in reasonable time.
    pigeons, holes = range(17), range(1, 17)
    for pigeon, hole in product(pigeons, holes):
        app.publish(f"a/p{pigeon}", f"{hole}.0.0", conflict={f"a/p{other}": f"^{hole}" for other in pigeons})
        app.manifest["require"][f"a/p{pigeon}"] = "*"
    started = time.monotonic()
    with pytest.raises(LimitExceeded, match=r"time limit of 0\.5 seconds"):
        app.plan(seconds=0.5)
    assert time.monotonic() - started < 30
