import json

from markdown_it import MarkdownIt


def test_the_commands_make_the_same_changes(app):
    app.use_flex()
    app.has("a/b", v1_0="^6.4", v2_0="^7.0")
    app.has("a/tool", dev=True, v1_0="^6.4", v2_0="^7.0")
    assert app.plan().commands == [
        "composer config extra.symfony.require '7.4.*'",
        "composer require --no-update 'symfony/framework-bundle:7.4.*' 'a/b:^2.0'",
        "composer require --no-update --dev 'a/tool:^2.0'",
        "composer update --with-all-dependencies a/b:2.0.0 a/tool:2.0.0 'symfony/*'",
    ]
    assert app.plan("6.4").commands == []
    del app.manifest["extra"]
    assert app.plan().commands[-1].endswith("a/b:2.0.0 a/tool:2.0.0 symfony/framework-bundle:v7.4.3")


def test_no_command_removes_what_is_blocked_and_the_file_says_what_it_leaves_out(app):
    app.has("a/tool", dev=True, v1_0="^6.4")
    comment = "This file leaves out what blocks Symfony 7.4: a/tool."
    for plan in (app.plan(), app.plan(dev=False)):
        assert not plan.commands and "composer " not in plan.markdown()
        assert (plan.left_out, json.loads(plan.composer_json)["_comment"]) == (["a/tool"], comment)
    app.manifest["_comment"] = "Ours."
    assert json.loads(app.plan().composer_json)["_comment"] == ["Ours.", comment]


def test_the_headline_counts_changes_and_packages_apart(app):
    app.has("a/b", v1_0="^6.4")
    app.has("a/c-bundle", v1_0="^6.4 || ^7.0")
    assert app.plan().summary == (
        "The plan for Symfony 7.4 is not complete, with 3 changes to composer.json."
        " It lists 4 packages: 1 blocked, 2 upgrade, 1 ready."
    )


def test_symfonys_own_packages_share_a_line(app):
    app.install("symfony/serializer", "v6.4.0", "6.4.*")
    assert app.plan(php="8.2").table()[1][1:] == [
        ("symfony/* (2 packages)", "6.4", "upgrade", "7.4", "7.4.*", "")
    ]


def test_a_gate_can_fail_on_more(app):
    app.has("a/open-bundle", v1_0="*")
    app.has("a/x", v1_0=None)
    app.advise("a/x", "A-1", "*")
    app.manifest["config"] = {"audit": {"ignore": ["A-1"]}}
    plan = app.plan()
    assert plan.complete
    assert [row.package for row in plan.failures(["undeclared", "advisory"])] == ["a/open-bundle", "a/x"]
    assert not plan.failures(["undeclared", "advisory"], ignore=["a/*"])


def test_a_strangers_words_stay_text_in_markdown(app):
    app.has("a/x", v1_0=None)
    app.advise("a/x", "A|1", "*", title="<img src=x> [here](//evil) @all", link="https://example.org/a>b")
    html = MarkdownIt("commonmark").enable("table").render(app.plan().markdown())
    assert "<td>Composer refuses it for A|1</td>" in html
    assert '<a href="https://example.org/a%3Eb">A|1</a>, &lt;img src=x&gt; [here](//evil) @all' in html
