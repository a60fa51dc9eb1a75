"""The pages that show experiments: the list, one experiment, and a comparison."""

from functools import partial
from typing import get_args

from flask import Blueprint, Response, jsonify, render_template, request, url_for
from markupsafe import Markup
from werkzeug.datastructures import MultiDict

from biasvar.core.comparison import compare
from biasvar.core.errors import ConflictError, NotComparableError, NotFoundError
from biasvar.core.examples import example_specs
from biasvar.core.queries import ExperimentQuery
from biasvar.core.resources import FINAL, Status
from biasvar.core.results import Results
from biasvar.figures.fits import fits_chart
from biasvar.figures.gallery import Detail
from biasvar.figures.markup import comparison_section, report, results_section
from biasvar.store.experiment_queries import get_experiment, list_experiments
from biasvar.store.result_queries import get_contenders, get_results, get_row_detail
from biasvar_service.context import service
from biasvar_service.parameters import parse_query

_MOST_COMPARED = 12

blueprint = Blueprint("pages", __name__)


@blueprint.get("/")
def home() -> str:
    # A form sends its empty fields too, and they filter nothing.
    filters = MultiDict((name, text) for name, text in request.args.items(multi=True) if text)
    page = list_experiments(service().database, parse_query(ExperimentQuery, filters))
    return render_template(
        "web/home.html",
        page=page,
        filters=filters,
        statuses=get_args(Status),
        pending=any(experiment.status not in FINAL for experiment in page.items),
        examples=example_specs(),
    )


@blueprint.get("/experiments/<experiment_id>")
def experiment(experiment_id: str) -> str:
    info = get_experiment(service().database, experiment_id)
    try:
        results = get_results(service().database, experiment_id) if info.status in FINAL else None
    except ConflictError:
        results = None  # It ended with nothing that could be merged.
    section = _section(experiment_id, results) if results and results.selection.min else None
    return render_template("web/experiment.html", experiment=info, section=section)


def _details(experiment_id: str) -> Detail:
    return partial(get_row_detail, service().database, experiment_id, points=False)


def _section(experiment_id: str, results: Results) -> Markup:
    index = request.args.get("row", type=int)
    if index is not None and not 0 <= index < len(results.rows):
        raise NotFoundError(f"there is no row {index}; the rows are 0 to {len(results.rows) - 1}")
    return results_section(
        results,
        _details(experiment_id),
        focus=None if index is None else results.rows[index],
        url=url_for(".experiment", experiment_id=experiment_id),
    )


@blueprint.get("/experiments/<experiment_id>/progress")
def progress(experiment_id: str) -> str:
    """The part of the experiment's page that changes while it runs."""
    info = get_experiment(service().database, experiment_id)
    return "" if info.status in FINAL else render_template("web/progress.html", experiment=info)


@blueprint.get("/experiments/<experiment_id>/fits/<int:index>")
def fits(experiment_id: str, index: int) -> Response:
    """The figure at one stop of the slider."""
    results = get_results(service().database, experiment_id)
    return jsonify(fits_chart(results, _details(experiment_id)(index)).figure())


@blueprint.get("/experiments/<experiment_id>/report.html")
def download_report(experiment_id: str) -> Response:
    results = get_results(service().database, experiment_id)
    response = Response(report(results, _details(experiment_id)))
    response.headers.set("Content-Disposition", "attachment", filename=f"{experiment_id}.html")
    return response


@blueprint.get("/compare")
def comparison() -> str:
    given = request.args.getlist("experiments")
    ids = list(dict.fromkeys(one for several in given for one in several.split(",") if one))
    if not 2 <= len(ids) <= _MOST_COMPARED:
        raise NotComparableError(f"choose 2 to {_MOST_COMPARED} experiments, not {len(ids)}")
    database = service().database
    section = comparison_section(
        compare(get_contenders(database, ids)),
        {one: get_results(database, one) for one in ids},
        {one: url_for(".experiment", experiment_id=one) for one in ids},
    )
    return render_template("web/comparison.html", section=section, ids=ids)
