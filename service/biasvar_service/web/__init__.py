"""The web pages. They read the store, and change it only through the API, from the browser."""

from flask import Blueprint, Response, render_template

from biasvar.figures import text
from biasvar.figures.markup import content_policy
from biasvar_service.problems import problem_for
from biasvar_service.web import assets, editor, pages

_POLICY = (
    content_policy(scripts="'self'", others="'self'")
    + "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
)

blueprint = Blueprint("web", __name__, template_folder="templates")
for part in (assets, editor, pages):
    blueprint.register_blueprint(part.blueprint)
blueprint.add_app_template_filter(text.duration)
blueprint.add_app_template_filter(text.prose)


@blueprint.after_request
def set_policy(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = _POLICY
    return response


@blueprint.errorhandler(Exception)
def error_page(error: Exception) -> tuple[str, int]:
    problem = problem_for(error)
    return render_template("web/error.html", problem=problem), problem.status
