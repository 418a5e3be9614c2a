"""The operator's pages."""

from flask import Blueprint

from .. import forms
from ..access import require_operator
from . import failures, kept, outcomes, overview, stock

routes = Blueprint("operations", __name__, url_prefix="/operations")
routes.before_request(require_operator)
routes.before_request(forms.check)
routes.add_app_template_global(outcomes.form_id)
routes.add_app_template_global(outcomes.take_notice)
for module in (overview, failures, kept, stock):
    routes.register_blueprint(module.routes)
