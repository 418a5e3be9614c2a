"""What each released version stored still opens, whole."""

import json
import runpy
import sqlite3
from contextlib import closing

import pytest

import bundlehub
from bundlehub.brokers import build_broker
from bundlehub.bundles.search.model import get_model
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.embeddings import Embedding
from bundlehub.models.bundles.git_data import KnownRefs, StoredOutline
from bundlehub.models.bundles.runs import Run
from bundlehub.models.database import close_database, engine
from bundlehub.models.engines import Sqlite
from bundlehub.runtime.events.event import NAMES
from bundlehub.settings import get_settings
from tests.support import servers
from tests.support.search import MODEL, needs_the_model
from tests.support.servers import embedded_only
from tests.support.stopped import DATA, SECOND, THIRD, Dump, as_far_as, servers_in_ci

only_the_first = pytest.mark.parametrize("restored", ["schema-1"], indirect=True)
only_the_second = pytest.mark.parametrize("restored", ["schema-2"], indirect=True)
only_the_third = pytest.mark.parametrize("restored", ["schema-3"], indirect=True)


@pytest.fixture(params=sorted(folder.name for folder in DATA.glob("schema-*")))
def restored(request, hub, world):
    Dump(DATA / request.param).restore_database(hub, world.git.host)
    return hub


def shape():
    database = engine()
    return {
        table: (
            sorted((column.name, column.data_type, column.null) for column in database.get_columns(table)),
            sorted((index.columns, index.unique) for index in database.get_indexes(table)),
            never_reuses_ids(database, table),
        )
        for table in database.get_tables()
    }


def never_reuses_ids(database, table):
    sql = "SELECT sql LIKE '%AUTOINCREMENT%' FROM sqlite_master WHERE name = ?"
    return not isinstance(database, Sqlite) or database.execute_sql(sql, (table,)).fetchone()[0]


def plain(record):
    return json.loads(json.dumps(record.as_json(), default=str))


def rows_of(view):
    cursor = engine().execute_sql(f"SELECT * FROM {view} ORDER BY 1, 2, 3")
    columns = [column[0] for column in cursor.description]
    return json.loads(json.dumps([dict(zip(columns, row, strict=True)) for row in cursor], default=str))


def test_an_old_database_gets_the_schema_of_a_new_one(restored, configure, tmp_path):
    migrated = shape()
    close_database()
    if not restored.on_servers:
        configure(home=tmp_path / "new")
        assert migrated == shape()
        return
    with servers.new_database() as url:
        configure(database_url=url)
        assert migrated == shape()


@only_the_second
@embedded_only
def test_a_users_view_and_index_outlast_the_rebuilding_of_their_table(restored):
    with closing(sqlite3.connect(get_settings().embedded_database)) as theirs:
        theirs.execute("CREATE VIEW names AS SELECT id, name FROM bundlehub_bundle ORDER BY id")
        theirs.execute("CREATE INDEX by_forks ON bundlehub_bundle (forks)")
        names = theirs.execute("SELECT * FROM names").fetchall()

    assert engine().execute_sql("SELECT * FROM names").fetchall() == names != []
    assert "by_forks" in [index.name for index in engine().get_indexes("bundlehub_bundle")]
    assert engine().execute_sql("PRAGMA foreign_keys").fetchone() == (1,)


@only_the_third
@embedded_only
def test_an_unchanged_bundle_gets_its_outline_after_the_upgrade(restored, world):
    runpy.run_path(THIRD.folder / "remote.py")["fill"](world)
    menu = Bundle.get(name="acme/MenuBundle")
    head = KnownRefs.get_by_id(menu.id).head
    assert StoredOutline.of([menu.id])[menu.id].files == ""

    restored.run("update", "acme/MenuBundle")

    assert KnownRefs.get_by_id(menu.id).head == head
    assert StoredOutline.of([menu.id])[menu.id].files == "Menu"


@only_the_first
def test_an_old_database_keeps_its_data(restored):
    shown = restored.json("show", "acme/foo-bundle")
    assert (shown["stars"], shown["downloads"], shown["latest"]) == (50, 1200, "v1.1.0")
    assert shown["readme"].startswith("# FooBundle") and len(shown["commits"]) == 3
    assert shown["tags"][0]["symfony"] == ["6.4", "7.0", "7.1", "7.2", "7.3", "7.4"]
    assert [row["name"] for row in restored.json("search", "foo")] == ["acme/FooBundle"]
    assert [(row["sku"], row["quantity"]) for row in restored.json("stock")] == [("007", 10)]
    assert [row["price"] for row in restored.json("prices")] == ["12.50"]
    assert [row["name"] for row in restored.json("products")] == ["Mug"]
    assert [failure["body"] for failure in restored.json("failures")] == ["acme/missing"]


def check_answers(dump, restored, world, configure):
    configure(broker_url="")  # The dump's queues on RabbitMQ are left to the test of the takeover.
    dump.restore_users_files(restored)
    old = dump.answers(restored, world.git.host)

    for command, answer in old["commands"].items():
        for row in answer if command == "subscribers" else ():
            assert set(row.pop("events")) <= set(NAMES)  # A pattern such as `#` takes new events too.
        assert as_far_as(answer, restored.json(*command.split(), status=None)) == answer, command
    for function, rows in old["lists"].items():
        assert as_far_as(rows, [plain(row) for row in getattr(bundlehub, function)()]) == rows, function
    for name, bundle in old["bundles"].items():
        assert as_far_as(bundle, plain(bundlehub.get_bundle(name))) == bundle
    for view, rows in old.get("views", {}).items():
        assert as_far_as(rows, rows_of(view)) == rows, view


@only_the_second
def test_commands_and_functions_answer_as_the_second_release_did(restored, world, configure):
    check_answers(SECOND, restored, world, configure)


@only_the_third
@servers_in_ci
def test_commands_functions_and_views_answer_as_the_third_release_did(restored, world, configure):
    check_answers(THIRD, restored, world, configure)


@only_the_third
@servers_in_ci
@needs_the_model
def test_old_vectors_serve_the_default_model_without_being_made_again(restored, world, configure):
    [(words, found)] = THIRD.answers(restored, world.git.host)["by_meaning"].items()
    assert not list(bundlehub.find_bundles(words))

    configure(search_model=MODEL)
    model = get_model(get_settings(), download=True)

    assert [bundle.name for bundle in bundlehub.find_bundles(words)] == found != []
    assert Embedding.outdated(model.key) == [Bundle.get(name="acme/CalledBundle").id]


@only_the_first
def test_an_old_bundles_tags_are_read_again_though_no_ref_has_moved(restored):
    refs = KnownRefs.get()
    run = Run.get_by_id(refs.bundle_id)
    assert run.fingerprint == refs.fingerprint
    assert not any(run.has_mark(stage, refs.fingerprint) for stage in ("contents", "history"))


@only_the_first
@embedded_only
def test_an_old_embedded_broker_keeps_its_messages(restored):
    consumer = build_broker(get_settings()).consume("bundlehub.requests", timeout=5000)
    assert next(consumer).args == ("acme/QueuedBundle",)
    consumer.close()
