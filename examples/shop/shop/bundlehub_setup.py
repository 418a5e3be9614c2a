"""bundlehub's workers and commands import this first, because bundlehub.yml names it."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
django.setup()
