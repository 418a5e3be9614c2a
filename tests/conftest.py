import os

import pytest
from hypothesis import settings as hypothesis_settings

from bundlehub.settings import get_settings

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def configure(tmp_path, monkeypatch):
    """Give each test settings of its own. Call it to set more: `configure(limits_tags=5)`."""

    def apply(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"BUNDLEHUB_{name.upper()}", str(value))
        get_settings.cache_clear()

    for name in list(os.environ):
        if name == "GITHUB_TOKEN" or (name.startswith("BUNDLEHUB_") and "_TEST_" not in name):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    apply(home=tmp_path / "home")
    yield apply
    get_settings.cache_clear()
