"""Adds the pages of the bundle index to the site."""

from flask import Flask

from ...bundles.records import BundleSummary
from ...clock import now
from ...models.bundles.site_queries import slug_of
from ...scoring.standing import is_dormant
from . import adding, applications, bundle, joint_upgrade, lists, progress, upgrade, webhook


def add_pages(app: Flask) -> None:
    app.jinja_env.filters.update(dormant=_dormant, slug=slug_of)
    for module in (lists, bundle, applications, adding, progress, upgrade, joint_upgrade, webhook):
        app.register_blueprint(module.routes)
    app.config["LARGEST_BODY"] = webhook.LARGEST_BODY


def _dormant(bundle: BundleSummary) -> bool:
    return is_dormant(bundle.last_commit_at, bundle.symfony, now().date())
