"""Adds the pages of the bundle index to the site."""

from flask import Flask

from . import adding, applications, bundle, joint_upgrade, lists, progress, upgrade, webhook


def add_pages(app: Flask) -> None:
    for module in (lists, bundle, applications, adding, progress, upgrade, joint_upgrade, webhook):
        app.register_blueprint(module.routes)
    app.config["LARGEST_BODY"] = webhook.LARGEST_BODY
