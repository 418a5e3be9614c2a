import pytest

from bundlehub.clock import SECOND, stamp_now, to_moment
from tests.support.depot import KEY, Depot, at, counted, delivery, snapshot

PRICING = "pricing.paris.wh_1"


@pytest.fixture
def depot(database):
    return Depot()


def in_seconds(seconds):
    return to_moment(stamp_now() + seconds * SECOND).isoformat()


@pytest.mark.parametrize(
    ("sent", "expected"),
    [("10a 9b 10c", 10), ("10a 9b 10a", 9), ("10a 10b 9c 10b 10a", 9), ("10a 9b 10c 9b", 10)],
)
def test_among_updates_with_one_time_the_id_says_what_is_a_repeat(depot, sent, expected):
    for word in sent.split():
        number, name = int(word[:-1]), word[-1]
        price = {"sku": "A", "price": number, "currency": "USD", "at": at(0)}
        bodies = [
            (counted(0, number), KEY),
            (snapshot(0, A=number), "inventory.paris.wh_3"),
            (price, PRICING),
            ({"sku": "A", "size": number, "at": at(0)}, "catalog.web"),
        ]
        for body, key in bodies:
            assert depot.send(delivery(body, key, message_id=name), key=key) == {}
        depot.send(delivery(counted(0, number, "B") | {"id": name}, message_id=str(stamp_now())))
    assert (depot.stock(), depot.stock("wh_3")) == ({"A": expected, "B": expected}, {"A": expected})
    assert (depot.prices(), depot.product()) == ({("A", "USD"): str(expected)}, {"size": expected})


@pytest.mark.parametrize("sent", ["4 6 4a 6b 4a", "4 6b 4a", "4 5 6c 5b 4a", "4a 5 6c 5b 4"])
def test_where_no_id_was_stored_as_by_an_earlier_release_the_value_shows_a_repeat(depot, sent):
    for number, name in ((int(word[0]), word[1:] or None) for word in sent.split()):
        depot.send(delivery(counted(0, number), message_id=name))
        price = {"sku": "A", "price": number, "currency": "USD", "at": at(0)}
        depot.send(delivery(price, PRICING, message_id=name), key=PRICING)
    assert (depot.stock(), depot.prices()) == ({"A": 6}, {("A", "USD"): "6"})


def test_a_message_that_is_sent_again_after_its_mapping_is_mended_corrects_the_first(depot):
    def send(column):
        depot.configure(builders={"inventory": {"fields": {"quantity": column}, "ignore": "*"}})
        assert depot.send(delivery({"sku": "A", "Reserved": 3, "OnHand": 30}, message_id="m")) == {}

    send("Reserved")
    depot.send({"sku": "A", "change": -1, "id": "pick"})
    send("OnHand")
    assert depot.stock() == {"A": 29}
    depot.send({"sku": "A", "quantity": 12})
    send("OnHand")
    assert depot.stock() == {"A": 12}


@pytest.mark.parametrize("ours", [True, False])
@pytest.mark.parametrize("is_snapshot", [True, False])
def test_a_mended_count_keeps_the_movements_that_waited_in_the_queue_behind_it(depot, ours, is_snapshot):
    def sent(body, ago, name):
        stamp = stamp_now() - ago * SECOND
        when = {"headers": {"sent": str(stamp)}} if ours else {"timestamp": stamp // SECOND}
        return delivery(body, message_id=name, **when)

    count = {"sku": "A", "Reserved": 3, "OnHand": 30}
    count = {"snapshot": True, "items": [count]} if is_snapshot else count
    depot.configure(builders={"inventory": {"fields": {"quantity": "Reserved"}, "ignore": "*"}})
    depot.send(sent(count, 60, "m"), sent({"sku": "A", "change": -1}, 30, "pick"))
    depot.configure(builders={"inventory": {"fields": {"quantity": "OnHand"}, "ignore": "*"}})
    assert depot.send(sent(count, 0, "m")) == {} and depot.stock() == {"A": 29}


@pytest.mark.parametrize(("ahead", "refused", "stock"), [(55 * 60, 0, 70), (120, 1, 100)])
def test_a_count_from_a_fast_clock_hides_no_later_count_in_silence(depot, ahead, refused, stock):
    counts = [
        {"sku": "A", "quantity": n, "at": in_seconds(seconds)} for n, seconds in ((100, ahead), (70, 0))
    ]
    reasons = depot.send(*counts)
    assert list(reasons) == [refused] and "clock" in reasons[refused]
    assert depot.stock() == {"A": stock}


@pytest.mark.parametrize("parts", [1, 2])
def test_a_snapshot_with_no_time_follows_what_came_before_it_in_one_part_or_two(depot, parts):
    depot.send(*({"sku": sku, "change": -2, "id": "x", "at": in_seconds(20)} for sku in "AC"))
    first = {"snapshot": "s", "part": 1, "parts": parts, "items": [{"sku": "A", "quantity": 10}]}
    depot.send(first, {"sku": "A", "change": -1, "id": "after its first part"})
    depot.send(*[first | {"part": 2, "items": []}][: parts - 1])
    assert depot.stock() == {"A": 9, "C": 0}
