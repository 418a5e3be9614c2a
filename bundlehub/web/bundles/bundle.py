"""A bundle's page."""

import json
import re

from flask import Blueprint, g, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from ...bundles.applications.read import find_uses
from ...bundles.hosts.registry import web_pages_of
from ...bundles.read import read_bundle
from ...clock import now
from ...models.bundles import site_queries
from ...settings import get_settings
from ..paging import read_symfony
from ..visible import visible_bundle
from ..wording import web_address
from . import monorepo, plot, releases
from .installing import advisories_of, installation
from .readme import render_readme

routes = Blueprint("bundle", __name__)


@routes.get("/bundles/<path:slug>")
def page(slug: str) -> ResponseReturnValue:
    if not (found := visible_bundle(slug)):
        return monorepo.page(slug)
    symfony = read_symfony()
    if slug != (current := site_queries.slug_of(found.name)) and visible_bundle(current) == found:
        return redirect(url_for(".page", slug=current, symfony=symfony))
    bundle = read_bundle(found, symfony, public_only=not g.sees_private)
    upstream = web_pages_of(found, get_settings())
    install = installation(bundle, symfony)
    # A private bundle is still used under its name when a stranger has that name on Packagist.
    package = found.package or (None if found.public else found.composer_name)
    return render_template(
        "bundle.html",
        bundle=bundle,
        slug=current,
        symfony=symfony,
        install=install,
        advisories=advisories_of(bundle, install.release),
        owner=found.owner_name,
        uses=find_uses(package) if g.sees_private and package else [],
        upstream=upstream,
        replacement_url=bundle.replacement and replacement_url(bundle.replacement, symfony),
        readme=bundle.readme
        and render_readme(bundle.readme, bundle.readme_path or "", bundle.branch, upstream),
        grid=releases.grid(bundle.tags, now().date(), symfony, install.release),
        extras={
            name: json.dumps(value, indent=2, ensure_ascii=False)
            for name, value in bundle.extras.items()
            if g.operator
        },
        plot=plot.plot(site_queries.score_history(found, plot.DAYS)),
    )


def replacement_url(name: str, symfony: str | None) -> str | None:
    """The link for an abandoned bundle's replacement, which may be a bundle, another package or a URL."""
    if replacement := visible_bundle(name):
        return url_for(".page", slug=site_queries.slug_of(replacement.name), symfony=symfony)
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return f"https://packagist.org/packages/{name}"
    return web_address(name)
