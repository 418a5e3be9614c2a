import json


def test_a_blocker_is_explained_and_the_rest_is_still_planned(app):
    app.publish("a/old-bundle", "1.0.0", "^6.4", abandoned="a/new-bundle")
    app.install("a/old-bundle", "1.0.0", "^1.0")
    app.has("a/b", v1_0="^6.4", v2_0="^7.0")
    plan = app.plan()
    row = plan.rows[0]
    assert (row.verdict, row.abandoned, row.replacement) == ("blocked", True, "a/new-bundle")
    assert row.reason == "a/old-bundle 1.0.0 needs symfony/framework-bundle ^6.4, which rules out Symfony 7.4"
    assert json.loads(plan.composer_json)["require"] == {"symfony/framework-bundle": "7.4.*", "a/b": "^2.0"}


def test_a_clash_over_a_library_is_told_from_both_sides(app):
    app.has("a/dbal", None, v2_0=None, v3_0=None)
    app.publish("symfony/doctrine-bridge", "v6.4.0")
    app.publish("symfony/doctrine-bridge", "v7.4.0", conflict={"a/dbal": "<3"})
    app.install("symfony/doctrine-bridge", "v6.4.0", "6.4.*")
    app.publish("a/b", "2.1.0", require={"a/dbal": "^2"})
    app.install("a/b", "2.1.0", "^2.1")
    assert app.moves() == {"a/b": ("blocked", None, None)}
    assert app.rows()["a/b"].reason == (
        "a/b 2.1.0 needs a/dbal ^2, and symfony/doctrine-bridge v7.4.0 conflicts with a/dbal <3"
    )


def test_a_library_that_blocks_has_a_row_and_fails_the_gate_through_its_dependent(app):
    app.has("a/x", None, v1_0="^6.4")
    app.publish("a/b", "1.0.0", require={"a/x": "^1.0"})
    app.install("a/b", "1.0.0", "^1.0")
    plan, rows = app.plan(), app.rows()
    assert rows["a/b"].reason.startswith(
        "a/b 1.0.0 needs a/x ^1.0, and a/x 1.0.0 needs symfony/framework-bundle"
    )
    assert (rows["a/x"].verdict, rows["a/x"].direct) == ("blocked", False)
    assert plan.failures() and not plan.failures(ignore=["A/B"])


def test_every_blocker_behind_a_blocker_is_reported_at_once(app):
    app.has("a/money", None, v1_0="^6.4")
    app.has("a/menu-bundle", None, v1_0="^6.4", v1_1="^7.0")
    app.publish("a/unlocked", "1.0.0", "^6.4")
    app.publish("a/glue", "1.0.0", require={"a/money": "^1.0"})
    app.install("a/glue", "1.0.0")
    needs = {"a/glue": "^1.0", "a/menu-bundle": "^1.0"}
    app.publish("a/shop-bundle", "1.0.0", "^6.4", require=needs)
    app.publish("a/shop-bundle", "1.1.0", "^6.4", require={**needs, "a/unlocked": "^1.0"})
    app.install("a/shop-bundle", "1.0.0", "^1.0")
    plan, rows = app.plan(), app.rows()
    assert {name: (rows[name].blocked_by, rows[name].needs_release) for name in plan.blocked_by} == {
        "a/shop-bundle": (["a/glue", "a/unlocked"], True),
        "a/glue": (["a/money"], False),
        "a/money": ([], True),
        "a/unlocked": ([], True),
    }
    assert rows["a/menu-bundle"].reason == "1.1.0 fits Symfony 7.4; only what is blocked needs it"


def test_a_conflict_with_an_installed_component_blocks_the_package_that_has_it(app):
    app.install("symfony/serializer", "v6.4.0")
    app.publish("a/api", "1.0.0", require={"symfony/serializer": "^6.4 || ^7.0"})
    app.publish("a/b-bundle", "1.0.0", "^6.4 || ^7.0", conflict={"symfony/serializer": ">=7"})
    for name in ("a/api", "a/b-bundle"):
        app.install(name, "1.0.0", "^1.0")
    assert app.moves() == {"a/b-bundle": ("blocked", None, None)}
    assert "conflicts with symfony/serializer >=7, and a/api 1.0.0 needs" in app.rows()["a/b-bundle"].reason


def test_a_discontinued_bundle_of_symfonys_own_can_block(app):
    app.publish("symfony/web-server-bundle", "v4.4.44", "^4.0|^5.0", abandoned=True)
    app.install("symfony/web-server-bundle", "v4.4.44", "^4.4", dev=True)
    row = app.rows()["symfony/web-server-bundle"]
    assert (row.verdict, row.abandoned, row.dev) == ("blocked", True, True)
    assert app.plan(dev=False).complete
    app.manifest["require"] |= app.manifest.pop("require-dev")
    assert not app.plan(dev=False).complete


def test_the_applications_own_conflict_is_named(app):
    app.has("a/b", v1_0="^6.4", v2_0="^7.0")
    app.manifest["conflict"] = {"a/b": ">=2"}
    assert app.rows()["a/b"].reason == "composer.json conflicts with a/b >=2"


def test_a_branch_or_pre_release_that_would_do_is_named(app):
    app.has("a/x", None, v1_0="^6.4")
    app.publish("a/b", "1.0.0", require={"a/x": "*"})
    app.install("a/b", "1.0.0", "^1.0")
    app.publish("a/x", "dev-main", "^7.0")
    assert app.rows()["a/b"].reason.endswith("; the branch a/x dev-main would do")
    for version in ("2.0.0-beta1", "2.0.0-RC1"):
        app.publish("a/b", version, "^7.0")
    assert app.rows()["a/b"].reason.endswith("; the pre-release 2.0.0-RC1 would do")


def test_a_symfony_that_is_not_out_is_no_plan(app):
    assert app.rows("8.3")["symfony/framework-bundle"].reason.endswith(
        "has no stable release for Symfony 8.3"
    )
    app.publish("symfony/framework-bundle", "v8.3.0-RC1")
    assert "pre-release v8.3.0-RC1 would do" in app.rows("8.3")["symfony/framework-bundle"].reason
    app.install("symfony/serializer", "v6.4.0", "6.4.*")
    del app.manifest["require"]["symfony/framework-bundle"]
    assert not app.plan("9.0").complete


def test_a_provider_that_nothing_requires_does_not_count(app):
    app.publish("a/client", "1.0.0", provide={"a/implementation": "1.0"})
    app.publish("a/b", "1.0.0", "^6.4", require={"a/client": "*"})
    app.publish("a/b", "2.0.0", require={"a/client": "*", "a/gone": "*"})
    app.publish("a/b", "3.0.0", "^7.0", require={"a/implementation": "^1.0"})
    app.install("a/b", "1.0.0", "^1.0")
    assert app.rows()["a/b"].reason.endswith(
        "a/implementation ^1.0, which nothing in the plan provides, though a/client does"
    )
