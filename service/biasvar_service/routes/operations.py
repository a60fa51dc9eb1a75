"""What load balancers and monitoring ask."""

from typing import Literal

from flask import Blueprint, Response
from pydantic import Field

from biasvar.core.results import Document
from biasvar.store.activity import live_workers
from biasvar.store.database import UnavailableError
from biasvar.store.schema import SchemaError, check_schema
from biasvar_service import metrics
from biasvar_service.context import service
from biasvar_service.openapi import Operation
from biasvar_service.problems import RefusalError
from biasvar_service.responses import json_response

PROBES = ("/healthz", "/readyz")

blueprint = Blueprint("operations", __name__)


class Health(Document):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    workers: int = Field(description="Live workers. With none, experiments are accepted and wait.")


@blueprint.get("/healthz")
@Operation({200: Health}, public=True)
def check_health() -> Response:
    """Check that the process is up."""
    return json_response(Health())


@blueprint.get("/readyz")
@Operation({200: Readiness}, public=True, problems=("unavailable",))
def check_readiness() -> Response:
    """Check that the service can take work, or learn what is down."""
    faults = [] if service().broker.is_up() else ["the broker is down"]
    try:
        check_schema(service().database)
        with service().database.read() as connection:
            workers = live_workers(connection)
    except UnavailableError:
        faults.append("the database is down")
    except SchemaError as error:
        faults.append(str(error))
    if faults:
        raise RefusalError("unavailable", "; ".join(faults))
    return json_response(Readiness(workers=workers))


@blueprint.get("/metrics")
@Operation({200: metrics.MEDIA_TYPE})
def get_metrics() -> Response:
    """Read the metrics, in Prometheus's text format."""
    return Response(service().metrics.exposition(), mimetype=metrics.MEDIA_TYPE)
