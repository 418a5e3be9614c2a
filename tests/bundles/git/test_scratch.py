import os
import subprocess
import sys

from bundlehub.bundles.git import cache, trim_cache
from bundlehub.settings import get_settings

KILLED = """
import os, pathlib, sys
from bundlehub.bundles.git.scratch import scratch_folder

with scratch_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "file").touch()
    os.kill(os.getpid(), 9)
"""

READ_ONLY = """
import os, pathlib, tempfile
from bundlehub.bundles.git.scratch import scratch_folder

if os.getuid() == 0:
    os.setuid(65534)  # Permissions do not stop root.
with tempfile.TemporaryDirectory() as parent:
    (outside := pathlib.Path(parent, "outside")).mkdir(0o500)
    with scratch_folder(pathlib.Path(parent, "scratch")) as folder:
        (folder / "a/b").mkdir(parents=True)
        (folder / "a/b/file").touch(0o400)
        (folder / "a/link").symlink_to(outside)
        (folder / "a/b").chmod(0)
        (folder / "a").chmod(0o500)
    print(os.listdir(folder.parent), oct(outside.stat().st_mode))
"""


def test_the_folder_of_a_killed_process_is_cleared_and_one_in_use_is_not():
    with cache.room_for_checkout(get_settings()) as in_use:
        subprocess.run([sys.executable, "-c", KILLED, in_use.parent])
        assert list(in_use.parent.glob("*/file"))
        trim_cache(get_settings())
        assert sorted(os.listdir(in_use.parent)) == [in_use.name, f"{in_use.name}.lock"]


def test_read_only_folders_are_removed_and_links_are_not_followed():
    assert subprocess.check_output([sys.executable, "-c", READ_ONLY], text=True) == "[] 0o40500\n"
