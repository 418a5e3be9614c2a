import re

import pytest
from click.testing import CliRunner

from bundlehub.cli import main
from bundlehub.models.queues.causes import cause_of
from bundlehub.models.queues.failures import Failure
from bundlehub.web import create_app
from tests.support.depot import Depot, counted
from tests.support.servers import embedded_only


@pytest.fixture
def flood(database):
    """Thirty messages with one unknown field, and after the first of them one with another."""
    depot, bodies = Depot(), [counted(0, n) | {"merchant": f"m'{n}" if n % 2 else n} for n in range(30)]
    bodies[2] = [bodies[2], bodies[3] | {"sku": "B", "merchant": 2}]
    bodies.insert(1, counted(0, 1) | {"till": 4})
    for n, reason in depot.send(*bodies).items():
        Failure.record(key=str(n), kind="location", queue=f"q{n % 3}", reason=reason, body=b"")


def test_a_cause_is_a_reason_without_its_values():
    assert cause_of("item 2: 'site' is 'a', which is unknown") == cause_of(
        "'site' is \"b'\", which is unknown"
    )
    assert cause_of('the body lacks "sku"') != cause_of('the body lacks "currency"')
    assert cause_of("we ask: 'a' ('1', '2'), 'b' ('3')") == cause_of("we ask: 'a' ('4'), 'b' ('5')")
    assert cause_of("we ask: 'a' ('1')") != cause_of("we ask: 'b' ('1')")


def test_the_command_lists_a_flood_once_and_can_drop_just_that(flood):
    def run(*arguments):
        return CliRunner().invoke(main, ["failures", *arguments]).stdout.splitlines()

    _, many, one = run()
    assert re.match(r" *1 +30 .* 3 queues .*'merchant'", many) and re.match(r" *2 +1 .*'till'", one)
    assert len(run("--all")) == 32
    run("drop", "--like", "5")
    assert [failure.id for failure in Failure.select()] == [2]


@embedded_only
def test_the_site_lists_the_causes_and_acts_on_one(flood):
    client = create_app(is_operator=lambda request: True).test_client()
    page = client.get("/operations/failures").text
    links = re.findall(r'href="([^"]*cause=\w+)">([^<]*)', page)
    assert [text for _, text in links] == ["30 messages", "1 message"]
    page = client.get(links[0][0]).text
    assert "30 messages set aside" in page and "till" not in page
    form = {"token": re.search(r'name="token" value="(.*?)"', page)[1], "up_to": 99, "confirmed": 1}
    client.post(re.search(r'formaction="(.*?)"', page)[1], data=form)
    assert [failure.id for failure in Failure.select()] == [2]
