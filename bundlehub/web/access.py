"""Who sends a request: a visitor, a colleague or the operator. People sign in; programs use HTTP Basic."""

import hmac
import re
import secrets
from urllib.parse import quote

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from ..models import visits
from ..models.leases import Lease
from ..settings import get_settings
from . import forms
from .chosen_symfony import home_address
from .guards import client, same_secret, too_many

routes = Blueprint("access", __name__)
routes.before_request(forms.check)

OPERATOR, COLLEAGUE = "operator", "colleague"
COOKIE = "bundlehub_session"
SESSION_SECONDS = 7 * 24 * 3600
GUESSES, GUESS_SECONDS = 10, 600


def identify() -> None:
    # Other sites embed badges, and could tell from one that loads what the operator has.
    if request.endpoint in ("static", "api.badge"):
        g.operator = g.sees_private = False
        return
    g.session = _session_role()
    roles = {g.session or _basic_role()}
    roles |= {role for role, has_role in current_app.config["ROLE_CHECKS"].items() if has_role(request)}
    g.operator = OPERATOR in roles
    g.sees_private = g.operator or COLLEAGUE in roles


def passwords() -> dict[str, str]:
    """By role. A host application's check takes the place of that role's password."""
    web, checks = get_settings().web, current_app.config["ROLE_CHECKS"]
    given = {COLLEAGUE: web.colleague_password, OPERATOR: web.operator_password}
    return {role: password for role, password in given.items() if password and role not in checks}


def require_operator() -> ResponseReturnValue | None:
    if g.operator:
        return None
    if OPERATOR in current_app.config["ROLE_CHECKS"]:
        abort(403, "This page is for the operator.")
    if OPERATOR not in passwords():
        abort(404)
    if "text/html" in request.accept_mimetypes.values():
        return redirect(url_for("access.form", next=here() or "/operations"), 303)
    if until := visits.spent_until(f"guess {client()}", GUESSES):
        raise too_many("Too many wrong passwords.", until)
    challenge = WWWAuthenticate("basic", {"realm": "bundlehub operator", "charset": "UTF-8"})
    raise Unauthorized("This page needs the operator's password.", www_authenticate=challenge)


def here() -> str | None:
    """This page's address within the site, to come back to after signing in."""
    if request.method != "GET" or request.blueprint == routes.name:
        return None
    query = quote(request.query_string, safe="%&=+")
    return quote(request.path) + (f"?{query}" if query else "")


@routes.get("/sign-in")
def form() -> str:
    return _form() if passwords() else abort(404)


@routes.post("/sign-in")
def sign_in() -> ResponseReturnValue:
    if not passwords():
        abort(404)
    if until := visits.spent_until(f"guess {client()}", GUESSES):
        raise too_many("Too many wrong passwords.", until)
    if not (role := _role_of(request.form.get("password", ""))):
        abort(403, "That password is wrong.")
    _end_session()
    token = secrets.token_urlsafe()
    Lease.renew(_session_name(token, role), SESSION_SECONDS)
    back = request.form.get("next", "")
    ours = re.fullmatch(r"/(?![/\\])[!-~]*", back)  # Anything else could lead to another site.
    response = redirect(request.script_root + back if ours else home_address(), 303)
    forms.set_cookie(response, COOKIE, f"{role}.{token}", SESSION_SECONDS)
    return response


@routes.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    _end_session()
    response = redirect(home_address(), 303)
    forms.set_cookie(response, COOKIE, "", 0)
    return response


def _form(problem: str | None = None) -> str:
    back = request.args.get("next") or forms.typed("next")
    return render_template("sign_in.html", problem=problem, back=back)


forms.SHOWN_AGAIN["access.sign_in"] = _form


def _session_role() -> str | None:
    role, _, token = request.cookies.get(COOKIE, "").partition(".")
    return role if role in passwords() and Lease.is_held(_session_name(token, role)) else None


def _end_session() -> None:
    if g.session:
        Lease.release(_session_name(request.cookies[COOKIE].partition(".")[2], g.session))


def _session_name(token: str, role: str) -> str:
    """A new password ends its sessions, and the database holds nothing that would open one."""
    return f"session {role} {_digest(passwords()[role], token)}"


def _basic_role() -> str | None:
    given = request.authorization
    if not (given and given.type == "basic" and given.password and passwords()):
        return None
    return None if visits.spent_until(f"guess {client()}", GUESSES) else _role_of(given.password)


def _role_of(given: str) -> str | None:
    """A wrong password counts once however often it is sent, as a script with an old one keeps doing."""
    known = passwords()
    if role := next((role for role, password in known.items() if same_secret(given, password)), None):
        return role
    # So short that it tells a reader of the database nothing, and keyed so that nobody can aim for a repeat.
    guess = _digest(" ".join(known.values()), given)[:4]
    visits.spend(f"guess {client()}", GUESSES, GUESS_SECONDS, guess)
    return None


def _digest(key: str, text: str) -> str:
    return hmac.new(key.encode(errors="replace"), text.encode(errors="replace"), "sha256").hexdigest()
