"""The fixture `bundlehub_sandbox`. pytest loads this in every test run, so it imports little."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .testing import Sandbox


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "bundlehub(**settings): settings of the bundlehub_sandbox fixture")


@pytest.fixture
def bundlehub_sandbox(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["Sandbox"]:
    """A whole, empty installation of bundlehub in this process, which is thrown away after the test."""
    from .testing import sandbox

    # The marks come nearest first, and the nearest has the last word.
    marks = reversed(list(request.node.iter_markers("bundlehub")))
    settings = {name: value for mark in marks for name, value in mark.kwargs.items()}
    with sandbox(tmp_path_factory.mktemp("bundlehub"), **settings) as opened:
        yield opened
