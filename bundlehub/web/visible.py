"""Finds a bundle for a page or the API, if the person who asks may see it."""

from flask import g

from ..models.bundles import site_queries
from ..models.bundles.bundle import Bundle


def visible_bundle(slug: str) -> Bundle | None:
    return site_queries.by_slug(slug, public_only=not g.sees_private)
