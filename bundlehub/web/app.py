"""Puts the application together, and turns errors into pages."""

import logging
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote

from dramatiq.errors import BrokerConnectionError
from flask import Flask, Request, Response, g, jsonify, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest, HTTPException, ServiceUnavailable
from werkzeug.middleware.proxy_fix import ProxyFix

from ..errors import BadInput, DatabaseUnavailable
from ..redaction import explain, redact, redact_record
from ..settings import MB, get_settings
from . import access, api, chosen_symfony, forms, guards, operations, wording
from .stock_home import stock_home

log = logging.getLogger(__name__)
log.addFilter(redact_record)  # Flask logs its tracebacks under this name too.


RoleCheck = Callable[[Request], bool]


def create_app(is_operator: RoleCheck | None = None, is_colleague: RoleCheck | None = None) -> Flask:
    """The site, to serve or to mount under any prefix.

    `is_operator` takes the place of `web.operator_password`: it says whether a request may see the
    operations pages and private bundles. `is_colleague` does so for `web.colleague_password`, which
    opens private bundles alone.
    """
    checks = {access.OPERATOR: is_operator, access.COLLEAGUE: is_colleague}
    settings, app = get_settings(), Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=16 * 1024, SEND_FILE_MAX_AGE_DEFAULT=600)
    app.config["LARGEST_BODY"] = MB  # For the server. A route that takes more than this raises it.
    app.config["ROLE_CHECKS"] = {role: check for role, check in checks.items() if check}
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(wording.FILTERS)
    app.jinja_env.globals.update(passwords=access.passwords, here=access.here, form_token=forms.token)
    app.jinja_env.globals.update(symfony_versions=wording.symfony_versions, halves=settings.halves)
    app.jinja_env.globals.update(chosen_symfony=chosen_symfony.chosen_symfony)
    app.jinja_env.globals.update(home_address=chosen_symfony.home_address)
    app.url_defaults(chosen_symfony.add_to_address)
    for step in (guards.admit, _without_trailing_slash, access.identify):
        app.before_request(step)
    app.after_request(guards.protect)
    app.after_request(forms.send_token)
    for routes in (access.routes, operations.routes, api.blueprint(settings)):
        app.register_blueprint(routes)
    if settings.bundles:
        from .bundles.blueprints import add_pages

        add_pages(app)
    else:
        app.get("/")(stock_home)
    largest_message = int(settings.limits.message_kb * 1024) + 1
    app.config["LARGEST_BODY"] = max(app.config["LARGEST_BODY"], largest_message)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(BadInput, lambda error: _refusal(BadRequest(str(error))))
    app.register_error_handler(DatabaseUnavailable, _outage)
    app.register_error_handler(BrokerConnectionError, _outage)
    if proxies := settings.web.proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=proxies, x_proto=1)  # type: ignore[method-assign]
    return app


def _without_trailing_slash() -> ResponseReturnValue | None:
    if request.path == "/" or not request.path.endswith("/"):
        return None
    query = quote(request.query_string, safe="%&=+")
    # The address must start with one slash only, since a browser reads //name as another host.
    return redirect(f"{request.script_root}/{quote(request.path.strip('/'))}{query and '?'}{query}", 308)


def _outage(error: Exception) -> ResponseReturnValue:
    log.warning("%s", explain(error))
    server = "database" if isinstance(error, DatabaseUnavailable) else "broker"
    cause = f" The cause: {redact(str(error))}" if g.get("operator") else ""
    text = f"The site's {server} is unavailable. Try again in a moment.{cause}"
    return _refusal(ServiceUnavailable(text, retry_after=10))


def _refusal(error: HTTPException) -> ResponseReturnValue:
    if request.path.startswith(("/api/", "/webhooks/", "/health", "/metrics")):
        response = jsonify(error=error.description)
    else:
        response = Response(_page_for(error))
    headers = [(name, value) for name, value in error.get_headers() if name != "Content-Type"]
    return response, error.code or 500, headers


def _page_for(error: HTTPException) -> str:
    """The refused form with the cause. If it needs a database that is down, a button that sends it again."""
    if error.code != 404 and (form := forms.refused_form()):
        with suppress(DatabaseUnavailable):
            return form(error.description)
    resend = error.code == 503 and forms.typed("token") and forms.came_from_us()
    return render_template("error.html", error=error, resend=resend)
