import re

import pytest

from bundlehub.web import create_app
from tests.support.hub import wait_for
from tests.web.samples import PASSWORD


@pytest.fixture
def client(database, configure):
    """The site in this process, for pages that queue no work."""
    configure(web_operator_password=PASSWORD)
    return create_app().test_client()


@pytest.fixture
def start_site(hub):
    """Starts `bundlehub web`, or another command that serves the site, and returns its address."""

    def start(*command):
        process = hub.start("-m", "bundlehub", *(command or ["web"]), "--port", "0")
        wait_for(lambda: "serving on" in process.log or process.popen.poll() is not None)
        assert process.popen.poll() is None, process.log
        return re.search(r"serving on (\S+)/ ", process.log)[1]

    return start
