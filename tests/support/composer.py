"""Real Composer, as the judge. It never sees Packagist, and runs no plugin or script."""

import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

needs_composer = pytest.mark.skipif(not shutil.which("composer"), reason="Composer is not installed")


@cache
def composer_version():
    """The major and minor of the one on the PATH."""
    with TemporaryDirectory() as folder:
        return tuple(map(int, re.search(r"(\d+)\.(\d+)", composer(folder, "--version").stdout).groups()))


def composer(folder, *arguments):
    home = Path(folder, ".composer")
    home.mkdir(exist_ok=True)
    config = {"config": {"secure-http": False}, "repositories": {"packagist.org": False}}
    (home / "config.json").write_text(json.dumps(config))
    return subprocess.run(
        ["composer", "--no-plugins", "--no-scripts", "--no-interaction", *arguments],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "COMPOSER_HOME": str(home), "COMPOSER_ALLOW_SUPERUSER": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
