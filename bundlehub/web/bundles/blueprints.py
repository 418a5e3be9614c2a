"""Adds the pages of the bundle index to the site."""

from flask import Flask

from . import adding, applications, bundle, lists, progress, upgrade, webhook


def add_pages(app: Flask) -> None:
    for module in (lists, bundle, applications, adding, progress, upgrade, webhook):
        app.register_blueprint(module.routes)
    app.config["LARGEST_BODY"] = webhook.LARGEST_BODY
