import pytest

from tests.support.warehouse import Warehouse

HANDLERS = """
    import json, os, signal, time
    from bundlehub.errors import BadInput

    def record(body, origin):
        with open(f"{origin.type}.jsonl", "a") as file:
            seen = {"body": body, "id": origin.id, "key": origin.routing_key, "location": origin.location}
            print(json.dumps(seen, default=repr), file=file)
        do = body.get("do") if not os.path.exists("mended") else None
        if do == "fail":
            raise RuntimeError("the ERP said no")
        if do == "refuse":
            raise BadInput("no such order")
        if do == "die":
            os.killpg(0, signal.SIGKILL)
        while do == "hang" and not os.path.exists("mended"):
            time.sleep(0.02)
"""


@pytest.fixture
def warehouse(hub):
    hub.write("handlers.py", HANDLERS)
    return Warehouse(hub)
