from pathlib import Path

import pytest

import bundlehub
from bundlehub import settings as settings_module
from bundlehub.errors import SettingsError
from bundlehub.settings import get_settings
from bundlehub.stock.queues.topology import topology_of
from tests.support.hub import wait_for
from tests.support.servers import embedded_only


@pytest.fixture(autouse=True)
def nothing_configured(monkeypatch):
    monkeypatch.setattr(settings_module, "_configured", [])


def test_code_stands_above_the_file_and_below_the_environment(tmp_path, monkeypatch):
    text = "contact: file\nnamespace: file\nlimits: {tags: 1, file_mb: 1, pack_mb: 1}\nmodules: [setup]"
    (tmp_path / "bundlehub.yml").write_text(text)
    monkeypatch.setenv("BUNDLEHUB_LIMITS_TAGS", "3")

    bundlehub.configure(contact="first", namespace=None, limits={"tags": 2, "file_mb": 2}, modules=["more"])
    bundlehub.configure(contact="second", events=True)

    found = get_settings()
    assert (found.contact, found.namespace, found.events) == ("second", "file", True)
    assert (found.limits.tags, found.limits.file_mb, found.limits.pack_mb) == (3, 2, 1)
    assert found.modules == ("setup", "more")


def test_python_values_mean_what_the_file_would(tmp_path, monkeypatch):
    monkeypatch.delenv("BUNDLEHUB_HOME")
    bundlehub.configure(home=Path("var"), locations={75: (1, "b")}, builders={"inventory": None})

    assert get_settings().home == tmp_path / "var"
    assert list(topology_of(get_settings()).queues) == ["inventory.75.1", "inventory.75.b"]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"modulse": []}, r"configure\(\): unknown key 'modulse'; did you mean 'modules'"),
        ({"limits": {"tags": 0}}, r"configure\(\): limits.tags: Expected `int` >= 1"),
        ({"timezone": "Mars/Olympus"}, "is no time zone"),
        ({"locations": {1: ["a"], "1": ["b"]}}, "locations: '1' stands twice"),
        ({"builders": {"orders": {"handler": print}}}, 'builders.orders.handler .* "module:function"'),
    ],
)
def test_a_wrong_value_is_refused_at_the_call_and_changes_nothing(values, complaint):
    with pytest.raises(SettingsError, match=complaint):
        bundlehub.configure(contact="lost", **values)
    assert get_settings().contact is None


def test_settings_that_are_in_use_can_be_repeated_but_not_changed():
    assert bundlehub.get_bundle  # Importing a name does not use the settings.
    bundlehub.configure(contact="early")
    get_settings()

    bundlehub.configure(contact="early")
    with pytest.raises(SettingsError, match="too late to change contact"):
        bundlehub.configure(contact="late")


def test_a_reload_of_the_file_keeps_what_code_gave(tmp_path):
    (tmp_path / "bundlehub.yml").write_text("channels: [web]")
    bundlehub.configure(locations={"lyon": [1]}, contact="code")
    topology = topology_of(get_settings())

    (tmp_path / "bundlehub.yml").write_text("channels: [shop]")

    queues, needing_restart = topology.read_again()
    assert (sorted(queues), needing_restart) == (["catalog.shop", "inventory.lyon.1", "pricing.lyon.1"], [])


def test_a_variable_holds_a_mapping_as_yaml_or_json(configure):
    configure(locations="{lyon: [01]}", channels="web, shop", weights='{"stars": 2}', limits="{tags: 4}")

    found = get_settings()
    assert (found.weights, found.limits.tags) == ({"stars": 2}, 4)
    assert {"inventory.lyon.01", "catalog.shop"} < topology_of(found).queues.keys()


@pytest.mark.parametrize("text", ["{lyon: [1", "lyon", "{lyon: [a b]}"])
def test_a_wrong_variable_is_named_in_its_error(configure, text):
    configure(locations=text)
    with pytest.raises(SettingsError, match="^BUNDLEHUB_LOCATIONS"):
        dict(topology_of(get_settings()).queues)


@embedded_only
def test_a_command_stops_if_a_broken_module_may_have_named_the_database(hub):
    done = hub.run("stock", env={"BUNDLEHUB_MODULES": "absent"}, status=2)
    assert "cannot import absent" in done.stderr and not get_settings().has_database

    hub.run("stock")
    assert "warning: modules: cannot import" in hub.run("stock", env={"BUNDLEHUB_MODULES": "absent"}).stderr


@embedded_only
def test_commands_and_workers_take_their_settings_from_django(hub, monkeypatch):
    (hub.folder / "shop").mkdir()
    hub.write(
        "shop/settings.py",
        """
        import bundlehub
        INSTALLED_APPS = ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}}
        bundlehub.configure(
            home="var",
            modules=["shop.stages"],
            locations={"lyon": [1]},
            builders={"orders": {"per": "location", "handler": "shop.handlers:record"}},
        )
        """,
    )
    hub.write("shop/__init__.py", "")
    hub.write("shop/models.py", "from django.db import models\nclass Order(models.Model): pass")
    hub.write("shop/stages.py", "from bundlehub.actors import OrdersLyon1Worker, update_bundle")
    hub.write(
        "shop/handlers.py",
        """
        from .models import Order
        def record(body, origin):
            print("handled", Order.__name__, body["id"], flush=True)
        """,
    )
    monkeypatch.delenv("BUNDLEHUB_HOME")
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "shop.settings")
    monkeypatch.setenv("BUNDLEHUB_MODULES", "django_dramatiq.setup")

    assert [row["queue"] for row in hub.json("queues")] == ["orders.lyon.1"]
    hub.run("publish", "orders.lyon.1", '{"id": 7}')
    worker = hub.worker()

    wait_for(lambda: "handled Order 7" in worker.log)
    hub.run("status", "--live")
    # An application may import the actors while Django starts. That must not start Django a second time.
    hub.write("shop/models.py", "import bundlehub.actors")
    hub.python("import django; django.setup()")
