"""Results: of one experiment, across experiments, and compared."""

from typing import Literal
from urllib.parse import urlencode

from flask import Blueprint, Response, request
from pydantic import Field

from biasvar.core.comparison import compare
from biasvar.core.queries import Query, ResultQuery
from biasvar.core.resources import ExperimentRow, Page
from biasvar.core.results import Comparison, Results, RowDetail
from biasvar.store import result_queries, row_listing
from biasvar_service.context import service
from biasvar_service.openapi import Operation
from biasvar_service.parameters import parse_query
from biasvar_service.responses import csv_response, json_response

blueprint = Blueprint("results", __name__, url_prefix="/v1")


class FormatQuery(Query):
    format: Literal["json", "csv"] = Field("json", description="`csv` gives the rows alone.")


class RowsQuery(FormatQuery, ResultQuery):
    pass


class ComparisonQuery(FormatQuery):
    experiments: str = Field(
        pattern=r"^[^,\x00]+(,[^,\x00]+){0,99}$",
        max_length=10_000,
        description="Up to 100 experiments' ids, with commas between.",
    )


@blueprint.get("/experiments/<experiment_id>/results")
@Operation({200: Results}, query=FormatQuery, problems=("conflict",))
def get_results(experiment_id: str) -> Response:
    """Read the results of an experiment that is final.

    One that was cancelled or failed gives what it finished, with `partial: true`.
    """
    query = parse_query(FormatQuery)
    results = result_queries.get_results(service().database, experiment_id)
    if query.format == "csv":
        return csv_response(results.rows, experiment_id)
    return json_response(results)


@blueprint.get("/experiments/<experiment_id>/results/<int(max=999999999):index>")
@Operation({200: RowDetail}, problems=("conflict",))
def get_row_detail(experiment_id: str, index: int) -> Response:
    """Read one row with its test points, curves, coefficients and folds."""
    return json_response(result_queries.get_row_detail(service().database, experiment_id, index))


@blueprint.get("/results")
@Operation({200: Page[ExperimentRow]}, query=RowsQuery)
def list_rows() -> Response:
    """List result rows across experiments.

    As CSV, the next page's address is in the `Link` header.
    """
    query = parse_query(RowsQuery)
    page = row_listing.list_rows(service().database, query)
    if query.format == "json":
        return json_response(page)
    response = csv_response(page.items, "results")
    if page.next_cursor:
        following = request.args.to_dict(flat=False) | {"cursor": [page.next_cursor]}
        response.headers["Link"] = f'</v1/results?{urlencode(following, doseq=True)}>; rel="next"'
    return response


@blueprint.get("/comparisons")
@Operation(
    {200: Comparison}, query=ComparisonQuery, problems=("not_found", "conflict", "not_comparable")
)
def compare_experiments() -> Response:
    """Rank experiments by their selected settings, best first."""
    query = parse_query(ComparisonQuery)
    ids = [experiment_id.strip() for experiment_id in query.experiments.split(",")]
    comparison = compare(result_queries.get_contenders(service().database, ids))
    if query.format == "csv":
        return csv_response(comparison.items, "comparison")
    return json_response(comparison)
