import os

import django
import pytest
from django.core.management import call_command
from django.db import connection

os.environ.pop("DATABASE_URL", None)  # The sandbox is always on SQLite.
os.environ |= {"DJANGO_SETTINGS_MODULE": "shop.settings", "VENDOR_SECRET": "test-secret"}
django.setup()


@pytest.fixture
def hub(bundlehub_sandbox):
    """An empty bundlehub, with the shop's tables in the same database."""
    connection.settings_dict["NAME"] = bundlehub_sandbox.database_path
    call_command("migrate", verbosity=0)
    yield bundlehub_sandbox
    connection.close()
