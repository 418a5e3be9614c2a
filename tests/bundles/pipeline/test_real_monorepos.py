"""Indexes mirrors of real monorepos, and compares each entry with git. CONTRIBUTING.md says how to run it."""

import os
from pathlib import Path

import pytest

import bundlehub
from tests.support.gitcheck import assert_entry_matches_git
from tests.support.repos import git
from tests.support.servers import embedded_only

MIRRORS = os.environ.get("BUNDLEHUB_TEST_MIRRORS")
# The types are matched by git, so that what is expected does not come from our own rules.
BUNDLE_TYPE = '"type": *"(symfony|contao)-bundle"'


@pytest.mark.long
@pytest.mark.skipif(not MIRRORS, reason="BUNDLEHUB_TEST_MIRRORS names no folder of mirrors")
@embedded_only
@pytest.mark.parametrize("name", ["scheb/2fa", "symfony/ux", "api-platform/core", "contao/contao"])
def test_every_folder_agrees_with_git(hub, world, name):
    mirror = Path(MIRRORS, f"{name}.git").resolve()
    git(world.root, "clone", "--quiet", "--bare", "--shared", mirror, f"{name}.git")
    world.github.add(name)

    added = hub.json("add", name)

    found = git(mirror, "grep", "-lE", BUNDLE_TYPE, "HEAD", "--", "*/composer.json").split()
    folders = [each.removeprefix("HEAD:").removesuffix("/composer.json") for each in found]
    assert sorted(each["name"] for each in added) == sorted(f"{name}:{folder}" for folder in folders)
    seconds = sum(stage.seconds for stage in bundlehub.get_bundle(name).stages)
    print(f"{name}: {len(added)} entries, {len(world.git.requests)} git requests, {seconds:.1f} s to fetch")
    print(f"{world.git.bytes_sent / 1e6:.1f} MB, {len(world.github.requests)} API requests")
    for each in added:
        assert_entry_matches_git(hub.json("show", each["package"]), mirror)
