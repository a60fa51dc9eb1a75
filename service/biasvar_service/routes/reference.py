"""What the service offers: its estimators, its examples and its own description."""

from importlib.resources import files

from flask import Blueprint, Response, current_app, render_template, send_from_directory
from flask.typing import ResponseReturnValue

from biasvar.core.estimators.catalogue import describe_estimators
from biasvar.core.examples import example_specs
from biasvar.core.resources import EstimatorInfo, Page
from biasvar.core.results import Document
from biasvar.core.spec import Spec
from biasvar_service.openapi import Operation, openapi_json
from biasvar_service.responses import json_response

blueprint = Blueprint(
    "reference", __name__, static_folder="../static", static_url_path="/docs/start"
)


class Example(Document):
    name: str
    spec: Spec


@blueprint.get("/v1/estimators")
@Operation({200: Page[EstimatorInfo]})
def list_estimators() -> Response:
    """List the named estimators, with their parameters and losses."""
    return json_response(Page[EstimatorInfo](items=describe_estimators()))


@blueprint.get("/v1/examples")
@Operation({200: Page[Example]})
def list_examples() -> Response:
    """List the example studies."""
    examples = [Example(name=name, spec=spec) for name, spec in example_specs().items()]
    # Only the keys that were given, so that each spec can be submitted as it stands.
    page = Page[Example](items=examples, next_cursor=None).model_dump_json(exclude_unset=True)
    return Response(page, mimetype="application/json")


@blueprint.get("/openapi.json")
def get_openapi() -> Response:
    return Response(openapi_json(current_app), mimetype="application/json")


@blueprint.get("/docs")
def show_docs() -> str:
    return render_template("docs.html")


@blueprint.get("/docs/<any('swagger-ui.css', 'swagger-ui-bundle.js'):name>")
def get_swagger_ui(name: str) -> ResponseReturnValue:
    return send_from_directory(str(files("flask_swagger_ui") / "dist"), name)
