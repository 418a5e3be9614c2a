"""PostgreSQL as administrators hand it out: with few rights, other schemas and old encodings."""

from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest

from bundlehub.errors import SettingsError
from bundlehub.models import migrations
from bundlehub.models.database import close_database, engine
from bundlehub.models.engines import Postgres
from bundlehub.models.leases import Lease
from bundlehub.operations.doctor import examine
from bundlehub.settings import get_settings
from tests.support import servers


@pytest.fixture
def setup(configure):
    """Makes a database and a role that does not own it. Yields the role and an administrator's connection."""

    @contextmanager
    def make(encoding="UTF8"):
        servers.require_servers()
        name, url = servers.unique_name(), urlsplit(servers.DATABASE_URL)
        with psycopg.connect(servers.DATABASE_URL, autocommit=True) as server:
            server.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'secret'")
            server.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'")
            address = url.netloc.rpartition("@")[2]
            configure(database_url=f"postgresql://{name}:secret@{address}/{name}", bundles="false")
            try:
                with psycopg.connect(url._replace(path=f"/{name}").geturl(), autocommit=True) as admin:
                    admin.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
                    yield name, admin
            finally:
                close_database()
                server.execute(f"DROP DATABASE {name} WITH (FORCE)")
                server.execute(f"DROP ROLE {name}")

    return make


def diagnosis():
    return next((each.ok, each.detail) for each in examine(get_settings()) if each.service == "database")


def refusal():
    """What a command is told. `doctor` must say the same."""
    close_database()
    with pytest.raises(SettingsError) as raised:
        engine()
    assert diagnosis() == (False, str(raised.value))
    return str(raised.value)


def test_a_role_that_lacks_a_right_is_told_which(setup):
    with setup() as (role, admin):
        admin.execute(refusal().partition("run: ")[2])
        assert diagnosis()[0] and Lease.take("kept", 600)
        admin.execute("ALTER TABLE bundlehub_schema OWNER TO CURRENT_USER")
        assert "must own our tables" in refusal()


def test_a_schema_that_is_later_named_after_the_role_gets_no_tables(setup, monkeypatch):
    with setup() as (role, admin):
        admin.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
        Lease.take("kept", 600)
        close_database()
        admin.execute(f"CREATE SCHEMA AUTHORIZATION {role}")
        steps = [*migrations.STEPS, lambda database: database.execute_sql("CREATE TABLE added (n INTEGER)")]
        monkeypatch.setattr(migrations, "STEPS", steps)

        assert Lease.is_held("kept") and engine().table_exists("added")
        assert admin.execute("SELECT * FROM pg_tables WHERE schemaname = %s", [role]).fetchall() == []

        admin.execute(f"CREATE TABLE {role}.bundlehub_schema (version INTEGER)")  # As version 0.3 did.
        assert diagnosis()[1].startswith(f"the schemas {role} and public each hold")


def test_a_new_database_must_be_in_utf8_and_one_that_has_our_tables_opens(setup, monkeypatch):
    with setup("SQL_ASCII") as (role, admin):
        admin.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
        assert "has the encoding SQL_ASCII" in refusal()
        with monkeypatch.context() as earlier_version:
            earlier_version.setattr(Postgres, "check", lambda self: None)
            Lease.take("größe", 600)
        close_database()
        assert [lease.name for lease in Lease.select()] == ["größe"]
