"""The home page of a site that has stock to show, and no bundles."""

from flask import g, redirect, render_template, url_for
from flask.typing import ResponseReturnValue


def stock_home() -> ResponseReturnValue:
    return redirect(url_for("operations.stock.search")) if g.operator else render_template("stock_only.html")
