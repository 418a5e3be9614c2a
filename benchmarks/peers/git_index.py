"""`git_index URL THREADS NAME…` clones each bundle, and prints what it read as JSON."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO


def git(folder, *arguments, input=None):
    return subprocess.run(
        ["git", "-C", folder, *arguments], input=input, capture_output=True, check=True
    ).stdout


def read_files(folder, paths):
    replies = BytesIO(
        git(folder, "cat-file", "--batch", "--follow-symlinks", input="\n".join(paths).encode())
    )
    for header in replies:
        yield None if header.endswith(b"missing\n") else replies.read(int(header.split()[-1]) + 1)[:-1]


def php_constraint(manifest):
    try:
        return json.loads(manifest)["require"]["php"]
    except (TypeError, ValueError, KeyError):
        return None


def index(url, name):
    folder = f"clones/{name}"
    git(".", "clone", "--quiet", "--bare", "--template=", f"{url}/{name}", folder)
    tags = git(folder, "tag").decode().split()
    files = git(folder, "ls-tree", "--name-only", "HEAD").decode().splitlines()
    readme = next(file for file in files if file.lower().startswith("readme"))
    text, *manifests = read_files(
        folder, [f"HEAD:{readme}", *(f"refs/tags/{tag}:composer.json" for tag in tags)]
    )
    return {
        "readme": text.decode(errors="replace"),
        "commits": [
            line[:40].decode() for line in git(folder, "log", "-30", "--format=%H %an %cI %s").splitlines()
        ],
        "tags": dict(zip(tags, map(php_constraint, manifests), strict=True)),
    }


if __name__ == "__main__":
    url, threads, *names = sys.argv[1:]
    with ThreadPoolExecutor(int(threads)) as pool:
        print(json.dumps(dict(zip(names, pool.map(lambda name: index(url, name), names), strict=True))))
