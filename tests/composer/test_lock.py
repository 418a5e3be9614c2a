import json
from datetime import UTC, datetime

import pytest

from bundlehub.composer.lock import MAX_BYTES, read_lock
from bundlehub.composer.symfony import Requirements
from bundlehub.errors import BadInput, LimitExceeded


def test_every_package_is_read():
    menu = {
        "name": "Acme/menu-bundle",
        "version": "v1.2.0",
        "type": "symfony-bundle",
        "source": {"type": "git", "url": "https://example.org/menu.git"},
        "require": {"symfony/config": "^7.0"},
        "time": "2024-01-02 03:04:05",
        "abandoned": "acme/tree-bundle",
    }
    tool = {"name": "acme/tool", "version": "dev-main", "source": None, "time": "soon"}
    lock = read_lock(json.dumps({"packages": [menu], "packages-dev": [tool]}).encode(), 64)
    menu, tool = lock.packages["acme/menu-bundle"], lock.packages["acme/tool"]
    assert (menu.version, menu.has_bundle_type, menu.source_url) == (
        "v1.2.0",
        True,
        "https://example.org/menu.git",
    )
    assert menu.symfony == Requirements(require=(("config", "^7.0"),))
    assert (menu.time, menu.abandonment) == (
        datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC),
        (True, "acme/tree-bundle"),
    )
    assert (tool.is_branch, tool.source_url, tool.time, lock.dev) == (True, None, None, {"acme/tool"})


def test_an_old_lock_has_null_for_its_dev_packages():
    assert read_lock(b'{"packages": [], "packages-dev": null}', 64).packages == {}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"require": {"php": "^8.2"}}', "this is a composer.json"),
        (b'{"symfony/flex": {"version": "2.4"}}', "no composer.lock"),
        (b'{"lockfileVersion": 3, "packages": {}}', "no composer.lock"),
        (b'{"packages": [{"name": "a/b", "version": "1"}, 7]}', "entry 2"),
        (b"{\n<<<<<<< HEAD", "not valid JSON: .* line 2"),
    ],
)
def test_another_file_is_refused_with_the_cause(data, message):
    with pytest.raises(BadInput, match=message):
        read_lock(data, 64)


def test_an_oversized_lock_file_is_refused():
    with pytest.raises(LimitExceeded, match="20 MB"):
        read_lock(b" " * (MAX_BYTES + 1), 64)
    with pytest.raises(LimitExceeded, match="5000 packages"):
        read_lock(json.dumps({"packages": [{"name": "a/b", "version": "1"}] * 5001}).encode(), 64)
