"""What a user's own project has: a test run, and a Redis."""

import os
from contextlib import contextmanager

import redis

from . import servers

REDIS_URL = os.environ.get("BUNDLEHUB_TEST_REDIS_URL", "redis://127.0.0.1:6379")


def run_pytest(hub, env=None):
    """Run the tests in the installation's folder with no plug-in but ours, and return pytest's report."""
    options = ("-q", "-p", "bundlehub.pytest_plugin", "-p", "no:cacheprovider", "--basetemp=tmp")
    process = hub.start("-m", "pytest", *options, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **(env or {})})
    assert process.popen.wait(240) == 0, process.log
    return process.log


@contextmanager
def redis_namespace(name):
    """Gives the server's URL, and afterwards deletes the keys that start with this name."""
    with redis.Redis.from_url(REDIS_URL) as client:
        try:
            client.ping()
        except redis.ConnectionError:
            servers.skip_or_fail("Redis does not answer; start it, or set BUNDLEHUB_TEST_REDIS_URL")
        try:
            yield REDIS_URL
        finally:
            for key in client.scan_iter(f"{name}*"):
                client.delete(key)
