import pytest

from bundlehub.brokers.topics import matches
from bundlehub.errors import SettingsError
from bundlehub.runtime.events.subscribers import EVENTS
from bundlehub.settings import load_settings
from bundlehub.stock.layout import build_layout
from tests.support.hub import PIPELINE_QUEUES


@pytest.fixture
def layout(tmp_path):
    def build(text):
        (tmp_path / "bundlehub.yml").write_text(text)
        return build_layout(load_settings())

    return build


def test_the_built_in_builders_make_a_queue_and_an_actor_for_each_place(layout):
    queues = layout("locations: {san_fransisco: [wh_2]}\nchannels: [web]")
    assert {name: queue.actor for name, queue in queues.items()} == {
        "inventory.san_fransisco.wh_2": "InventorySanFransiscoWh2Worker",
        "pricing.san_fransisco.wh_2": "PricingSanFransiscoWh2Worker",
        "catalog.web": "CatalogWebWorker",
    }


def test_names_that_look_like_numbers_or_booleans_are_kept(layout):
    assert list(layout("locations: {NO: [01234]}\nbuilders: {inventory: }")) == ["inventory.NO.01234"]


def test_a_builder_names_its_queue_and_adds_bindings(layout):
    queues = layout("""
        locations: {rome: [a]}
        builders:
          pricing: {queue: "p.{location}", bindings: ["pricing.{city}.all", "p.{location}.#", "*.sale"]}
    """)
    assert queues["p.a"].bindings == ("p.a", "pricing.rome.all", "p.a.#", "*.sale")
    keys = ("p.a", "pricing.rome.all", "p.a.x", "big.sale")
    assert [queues["p.a"].is_home_of(key) for key in keys] == [True, True, True, False]
    assert all(map(queues["p.a"].takes, keys))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("locations: [a]", "locations: write `key: value`"),
        ("locations: {rome: [wh 1]}", "locations.rome: 'wh 1' cannot"),
        ("locations: {rome: [a, a]}", "stands twice"),
        ("locations: {rome: [wh_1, wh1]}", "rome.wh_1 and .*rome.wh1 both make the actor"),
        (
            "builders: {inventory: {binding: [a]}}",
            "builders.inventory: unknown key .* did you mean 'bindings'",
        ),
        ("builders: {inventroy: {per: location}}", "did you mean 'inventory'"),
        ("builders: {orders: {handler: 'a:b'}}", "builders.orders.per: write location"),
        ("builders: {orders: {per: once, handler: a.b}}", 'write "module:function"'),
        ("builders: {pricing: {per: once, queue: '{city}'}}", "builders.pricing.queue: {city} is unknown"),
        ("builders: {pricing: {per: once, queue: '1st'}}", "cannot be a queue"),
        *(
            (f"builders: {{pricing: {{per: once, queue: bundlehub.{name}}}}}", "is taken")
            for name in (*PIPELINE_QUEUES, EVENTS.name, "unrouted", "owners.a", "requests.DQ")
        ),
        ("builders: {pricing: {per: once}, catalog: {per: once, queue: pricing.lock}}", "is taken"),
        ("exchange: bundlehub.owners", "is taken"),
        ("builders: {inventory: {expect_every: 0}}", "builders.inventory: .*expect_every"),
        ("builders: {pricing: {per: once, bindings: ['a.b*']}}", "cannot be a binding"),
        ("channels: [a, b]\nbuilders: {catalog: {queue: all}}", "both make the queue 'all'"),
    ],
)
def test_a_mistake_names_its_place_and_fix(layout, text, problem):
    with pytest.raises(SettingsError, match=problem):
        layout(text)


@pytest.mark.parametrize(
    ("binding", "taken"),
    [
        ("a.#", ["a", "a.b", "a.b.c"]),
        ("a.*", ["a.b"]),
        ("#.c", ["a.b.c"]),
        ("*", ["a", "ab"]),
        ("a.b", ["a.b"]),
    ],
)
def test_wildcards_match_whole_words(binding, taken):
    assert [key for key in ("a", "ab", "a.b", "a.b.c") if matches(binding, key)] == taken
