"""The manual's examples, read from the manual: their imports, settings and commands are today's."""

import json
import re
import shlex
import textwrap
from pathlib import Path

from bundlehub.settings import load_settings
from tests.support.servers import embedded_only

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def examples(*languages):
    found = [
        (page.name, textwrap.dedent(text))
        for page in PAGES
        for language, text in BLOCK.findall(page.read_text())
        if language in languages
    ]
    assert found
    return found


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
