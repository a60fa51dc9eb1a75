"""Renders documents as JSON, and result rows as CSV."""

from collections.abc import Sequence

from flask import Response
from pydantic import BaseModel

from biasvar.core.export import rows_to_csv
from biasvar.core.results import Row


def json_response(document: BaseModel, status: int = 200) -> Response:
    """Pydantic writes NaN and the infinities as `null`."""
    return Response(document.model_dump_json() + "\n", status, mimetype="application/json")


def csv_response(rows: Sequence[Row], stem: str) -> Response:
    response = Response(rows_to_csv(rows), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=f"{stem}.csv")
    return response


def empty_response() -> Response:
    response = Response(status=204)
    del response.headers["Content-Type"]
    return response
