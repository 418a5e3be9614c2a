"""The manual's examples, read from the manual: they run, and what they name exists."""

import json
import re
import shlex

import pytest

from bundlehub.settings import load_settings
from tests.support.hub import wait_for
from tests.support.manual import PAGES, ROOT, blocks_of
from tests.support.servers import embedded_only


def examples(*languages):
    found = [
        (page.name, block.text) for page in PAGES for block in blocks_of(page) if block.language in languages
    ]
    assert found
    return found


def output_of(hub, words):
    """Do what a reader's shell would do with one line of a tutorial."""
    match words:
        case ["bundlehub", *arguments]:
            return hub.run(*arguments).stdout
        case ["python", script]:
            return hub.python(f"import runpy; runpy.run_path({script!r}, run_name='__main__')")
        case ["dramatiq", "bundlehub.actors", *modules, "&"]:
            hub.worker(*modules)
        case ["kill", "%1"]:
            hub.processes[0].stop()
        case ["cat", name]:
            return (hub.folder / name).read_text() if (hub.folder / name).exists() else ""
        case _:
            pytest.fail(f"this test cannot run {shlex.join(words)}")
    return ""


def follow(hub, page):
    """Save the page's files and run its commands. Each is repeated until it prints what the page shows."""
    for block in blocks_of(page):
        if block.file_name:
            hub.write(block.file_name, block.text)
        elif block.language == "console":
            for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
                command, *shown = step.splitlines()
                wait_for_output(hub, shlex.split(command), " ".join(shown))


def wait_for_output(hub, words, shown):
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("…"))

    def is_shown():
        print("$", *words, "\n", output := output_of(hub, words))
        return re.search(pattern, " ".join(output.split()))

    wait_for(is_shown, seconds=30)


@embedded_only
def test_the_stock_tutorial_works_as_written(hub):
    follow(hub, ROOT / "docs/stock/tutorial.md")

    assert (hub.folder / "sold-out.txt").read_text() == "TEA has sold out at wh_2\n"


@embedded_only
@pytest.mark.parametrize("page", ["README.md", "docs/bundles/tutorial.md"])
def test_the_readme_and_the_bundle_tutorial_work_as_written(hub, world, page):
    world.bundle("KnpLabs/KnpMenuBundle")

    follow(hub, ROOT / page)

    assert hub.json("show", "KnpLabs/KnpMenuBundle")["extras"]["php_files"]["count"] > 0
    assert hub.json("failures") == []


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/contributing/code-tour.md"])
def test_each_path_that_contributors_are_sent_to_exists(page):
    paths = re.findall(r"`((?:bundlehub|tests|docs)/[\w./-]*)`", (ROOT / page).read_text())

    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_each_page_that_the_source_names_exists():
    named = {
        page
        for folder in ("bundlehub", "benchmarks")
        for source in (ROOT / folder).rglob("*.py")
        for page in re.findall(r"(?<![\w/])(docs/[\w/-]+\.md)(?!\")", source.read_text())
    }

    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


@pytest.mark.parametrize("folder", ["bundles", "stock", "upgrade", "operations"])
def test_each_page_is_listed_in_its_folder(folder):
    contents = ROOT / "docs" / folder / "README.md"
    pages = {path.relative_to(contents.parent).as_posix() for path in contents.parent.rglob("*.md")}

    assert pages - set(re.findall(r"\]\((.+?)\)", contents.read_text())) == {"README.md"}


def test_each_example_of_settings_is_accepted(tmp_path):
    for page, text in examples("yaml"):
        # The other YAML files are for CI, Compose and Prometheus.
        if not re.search(r"^(on|jobs|services|groups|steps|scrape_configs):|^ *- ", text.partition("\n")[0]):
            (path := tmp_path / f"{page}.yml").write_text(text)
            load_settings(path)


@embedded_only
def test_each_python_example_compiles_and_imports_what_exists(hub):
    hub.write_settings(locations={"san_fransisco": ["wh_2"], "san_jose": ["wh_1"]})
    hub.write("examples.json", json.dumps(examples("python")))
    hub.python("""
        import ast, json
        for page, text in json.load(open("examples.json")):
            for node in ast.walk(ast.parse(text, page)):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    if (line := ast.unparse(node)).split()[1].partition(".")[0] == "bundlehub":
                        exec(compile(line, page, "exec"), {})
    """)


@embedded_only
def test_each_command_in_the_manual_exists_with_its_options(hub):
    lines = [line for _, text in examples("sh", "bash", "console") for line in text.splitlines()]
    lines += [span for page in PAGES for span in re.findall(r"`(bundlehub [^`\n]+)`", page.read_text())]
    found = (re.search(r"(?:^|\$ |bin/)bundlehub ([a-z][^|&;>#]*)", line) for line in lines)
    commands = [shlex.split(re.sub(r"[\[\]\\]", "", each[1])) for each in found if each]
    assert len(commands) > 20
    hub.write("commands.json", json.dumps(commands))
    printed = hub.python("""
        import click, json
        from bundlehub.cli import main
        for words in json.load(open("commands.json")):
            command = main.get_command(None, words[0])
            if isinstance(command, click.Group) and words[1:]:
                command = command.get_command(None, words[1]) or command
            parameters = command.params if command else []
            options = [name for each in parameters for name in each.opts + each.secondary_opts]
            given = {word.partition("=")[0] for word in words if word.startswith("--")}
            if not command or given - {"--help", *options}:
                print("bundlehub", *words)
    """)
    assert printed == ""
