"""A real bundle's files, checked out over HTTP with an empty cache and then removed."""

import subprocess
import time

from bundlehub.bundles.git import Repository
from bundlehub.settings import Settings
from tests.support.repos import GIT_ENV, git

from . import real
from .harness import medians, scratch
from .outside import LATENCY, Git
from .report import alone, versus

NAME = "EasyCorp/EasyAdminBundle"


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder): (path.read_bytes(), path.stat().st_mode & 0o100) for path in paths}


def ours(url, commit, look=lambda folder: None):
    with scratch() as home, Repository(url, True, Settings(home=home)).checkout(commit) as folder:
        return look(folder)


def clone(url, look=lambda folder: None):
    with scratch() as folder:
        subprocess.run(["git", "clone", "--quiet", "--depth", "1", url, folder], env=GIT_ENV, check=True)
        return look(folder)


def run(options):
    if not options.repositories or not (mirror := options.repositories / f"{NAME}.git").is_dir():
        yield real.HOW_TO_MIRROR
        return
    with Git(options.repositories, LATENCY) as server:
        url, head = f"{server.url}/{NAME}.git", git(mirror, "rev-parse", "HEAD")
        # This fills the server's memory of its replies, and checks our files against git's.
        files = clone(url, files_in)
        assert ours(url, head, files_in) == files

        def measure():
            server.reset_counts()
            started = time.perf_counter()
            ours(url, head)
            between, requests = time.perf_counter(), len(server.requests)
            clone(url)
            return {"ours": between - started, "git": time.perf_counter() - between, "requests": requests}

        for server.latency in (LATENCY, 0):
            found = medians(measure() for _ in range(options.size(9, 1)))
            title = f"Check out {len(files):,} files, {server.latency * 1000:.0f} ms a request"
            yield versus(title, found["ours"], "git clone --depth 1", found["git"], "s", at_most=1.5)
        yield alone("Requests for a checkout", found["requests"], at_most=3)
