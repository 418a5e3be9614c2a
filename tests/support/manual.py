"""Reads the manual's code blocks. Run as a module, it checks the examples with strict mypy."""

import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?:as\s`([^`\n]+)`:\n\n)?^ *```(\S*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str
    file_name: str | None  # From "Save this as `NAME`:" above the block, or from a comment in its first line.


def blocks_of(page):
    for saved_as, language, text in BLOCK.findall(page.read_text()):
        commented = re.match(r"# ([\w/]+\.(?:py|yml))\b", text)
        yield Block(language, textwrap.dedent(text), saved_as or (commented[1] if commented else None))


def typed_examples():
    """The name and text of the Python in the README and the bundle pages, except for tests.

    Code that imports a generated actor is left out too, since no type checker can know that name.
    """
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/bundles/**/*.md"))]:
        for number, block in enumerate(blocks_of(page), 1):
            if block.language == "python" and not re.search(r"def test_|import \w+Worker", block.text):
                yield block.file_name or f"{page.stem.replace('-', '_')}_{number}.py", block.text


def check_types():
    programs = [path for path in ROOT.glob("examples/**/*.py") if not re.match("test_|conftest", path.name)]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in typed_examples():
            path = Path(folder, name)
            assert not path.exists(), f"two examples are called {name}"
            if path.parent != Path(folder):
                path.parent.mkdir(exist_ok=True)
                (path.parent / "__init__.py").touch()
            path.write_text(text)
            programs.append(path)
        # As in a user's project, only the examples' own errors are reported.
        options = ["--strict", "--follow-imports=silent", "--cache-dir=.mypy_cache/examples"]
        options += ["--untyped-calls-exclude=dramatiq"]  # Its `group` and `run` have no annotations.
        return subprocess.run([sys.executable, "-m", "mypy", *options, *programs], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(check_types())
