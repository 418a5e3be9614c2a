import pytest

from tests.support.gitcheck import Repository
from tests.support.gitserver import GitServer
from tests.support.repos import make_bundle


@pytest.fixture
def root(tmp_path):
    return tmp_path / "served"


@pytest.fixture
def server(root):
    with GitServer(root) as server:
        yield server


@pytest.fixture
def bundle(root):
    return make_bundle(root, "acme/FooBundle")


@pytest.fixture
def remote(server):
    return Repository(f"{server.url}/acme/FooBundle.git", trusted=True)


def refuse_ids(bundle):
    """Behave as a host that filters, but sends only what its refs point at."""

    def fault(request):
        wants = {line[9:49].decode() for line in request.body.split(b"\n") if line[4:9] == b"want "}
        if wants and wants - set(bundle.git("for-each-ref", "--format=%(objectname)").split()):
            return 200, {"Content-Type": "application/x-git-upload-pack-result"}, b"0016ERR want not valid"
        return None

    return fault


@pytest.fixture(params=["filtering", "no filter", "protocol 0", "tips only", "refuses ids", "local"])
def anywhere(request, server, remote, bundle):
    """The bundle, behind each kind of server."""
    if request.param == "local":
        return Repository(str(bundle.path), trusted=True)
    server.filters = request.param != "no filter"
    server.protocol = 0 if request.param == "protocol 0" else 2
    if request.param == "tips only":
        server.config["uploadpack.allowAnySHA1InWant"] = "false"
    if request.param == "refuses ids":
        server.fault = refuse_ids(bundle)
    return remote
