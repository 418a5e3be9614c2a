"""`git_night URL TOKEN NAME…` fetches each clone and asks for its stars, 8 at a time."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import urllib3

url, token, *names = sys.argv[1:]
http = urllib3.PoolManager(maxsize=8, headers={"Authorization": f"Bearer {token}"})


def refresh(name):
    fetch = ["fetch", "--quiet", "--prune", "--no-auto-gc", f"{url}/{name}"]
    refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
    subprocess.run(["git", "-C", f"clones/{name}", *fetch, *refs], check=True)
    return http.request("GET", f"{url}/api/v3/repos/{name}").json()["stargazers_count"]


started = time.perf_counter()
with ThreadPoolExecutor(8) as pool:
    stars = list(pool.map(refresh, names))
print(json.dumps({"seconds": time.perf_counter() - started, "stars": stars}))
