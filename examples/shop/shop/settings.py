import os
from pathlib import Path

import dj_database_url

import bundlehub

BASE_DIR = Path(__file__).resolve().parent.parent

# Django and bundlehub share one database, so that a query can join their tables.
DATABASE_URL = os.environ.get("DATABASE_URL", f"sqlite:///{BASE_DIR / 'shop.sqlite3'}")
DATABASES = {"default": dj_database_url.parse(DATABASE_URL, conn_max_age=600)}
if DATABASE_URL.startswith("sqlite:"):
    # Wait for a worker that is writing, instead of failing with "database is locked".
    DATABASES["default"]["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 60}

ALLOWED_HOSTS = ["localhost", "127.0.0.1"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "shop.urls"
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
TIME_ZONE = "Europe/Berlin"

VENDOR_SECRET = os.environ.get("VENDOR_SECRET", "")

bundlehub.configure(
    database_url=DATABASE_URL,
    home=BASE_DIR / "var",
    timezone=TIME_ZONE,
    bundles=False,
    modules=["shop.search"],
    locations={"berlin": ["wh_1", "vendor"], "munich": ["wh_1"]},
    channels=["web"],
    builders={
        "inventory": {"per": "location"},
        "pricing": {"per": "location", "bindings": ["pricing.{city}.all"]},
        "catalog": {"per": "channel"},
    },
    senders={"vendor": {"inventory": {"fields": {"sku": "item", "quantity": "on_hand", "at": "counted_at"}}}},
)
