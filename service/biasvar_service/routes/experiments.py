"""Submitting, following and changing experiments."""

from flask import Blueprint, Response, g, request
from pydantic import Field

from biasvar.core.errors import NotFoundError, SpecError, pointer, suggestion
from biasvar.core.examples import example_specs
from biasvar.core.queries import ExperimentQuery, Query
from biasvar.core.resources import DryRun, ExperimentEdit, ExperimentInfo, Page
from biasvar.core.spec import Spec
from biasvar.store import editing, experiment_queries, merging, submission
from biasvar_service.context import service
from biasvar_service.openapi import IDEMPOTENCY_KEY, PREFER, Operation
from biasvar_service.parameters import idempotency_key, parse_body, parse_query, wait_seconds
from biasvar_service.responses import empty_response, json_response

blueprint = Blueprint("experiments", __name__, url_prefix="/v1")

_SUBMITTING = ("invalid_spec", "limit_exceeded", "idempotency_key_reused", "queue_full")


class SubmitQuery(Query):
    dry_run: bool = Field(False, description="Check and estimate the spec, and queue nothing.")


@blueprint.post("/experiments")
@Operation(
    {202: ExperimentInfo, 200: DryRun},
    query=SubmitQuery,
    headers=(IDEMPOTENCY_KEY, PREFER),
    body=Spec,
    problems=_SUBMITTING,
)
def submit_experiment() -> Response:
    """Submit an experiment.

    A spec that cannot run is refused here. One that is accepted is stored before the answer.
    """
    query, key, spec = parse_query(SubmitQuery), idempotency_key(), parse_body(Spec)
    if not query.dry_run:
        return _submit(spec, key)
    _check_webhooks(spec)
    plan = submission.plan_for(service().database, spec)
    return json_response(
        DryRun(
            spec=plan.spec,
            estimated_seconds=plan.seconds,
            estimated_memory_bytes=plan.memory_bytes,
            notes=list(plan.notes),
        )
    )


@blueprint.get("/experiments")
@Operation({200: Page[ExperimentInfo]}, query=ExperimentQuery)
def list_experiments() -> Response:
    """List experiments, newest first."""
    query = parse_query(ExperimentQuery)
    return json_response(experiment_queries.list_experiments(service().database, query))


@blueprint.get("/experiments/<experiment_id>")
@Operation({200: ExperimentInfo}, headers=(PREFER,))
def get_experiment(experiment_id: str) -> Response:
    """Read an experiment's status and progress."""
    return json_response(_awaited(experiment_id))


@blueprint.patch("/experiments/<experiment_id>")
@Operation({200: ExperimentInfo}, body=ExperimentEdit, problems=("invalid_spec", "limit_exceeded"))
def edit_experiment(experiment_id: str) -> Response:
    """Change an experiment's name, tags or note.

    `tags` replaces all the tags. `spec` stays as it was, as the record of what ran.
    """
    editing.edit_experiment(service().database, experiment_id, parse_body(ExperimentEdit))
    return json_response(experiment_queries.get_experiment(service().database, experiment_id))


@blueprint.delete("/experiments/<experiment_id>")
@Operation({204: None})
def delete_experiment(experiment_id: str) -> Response:
    """Delete an experiment and its results, stopping it if it runs."""
    editing.delete_experiment(service().database, experiment_id)
    return empty_response()


@blueprint.post("/experiments/<experiment_id>/cancel")
@Operation({200: ExperimentInfo}, headers=(PREFER,))
def cancel_experiment(experiment_id: str) -> Response:
    """Stop an experiment, and keep what it finished.

    An experiment that is already final stays as it is.
    """
    merging.cancel(service().database, service().broker, experiment_id)
    return json_response(_awaited(experiment_id))


@blueprint.post("/experiments/<experiment_id>/rerun")
@Operation({202: ExperimentInfo}, headers=(IDEMPOTENCY_KEY, PREFER), problems=_SUBMITTING)
def rerun_experiment(experiment_id: str) -> Response:
    """Submit a stored spec again, as a new experiment."""
    return _submit(editing.spec_to_rerun(service().database, experiment_id), idempotency_key())


@blueprint.post("/examples/<name>")
@Operation({202: ExperimentInfo}, headers=(IDEMPOTENCY_KEY, PREFER), problems=_SUBMITTING)
def submit_example(name: str) -> Response:
    """Submit one of the example studies."""
    specs = example_specs()
    if name not in specs:
        raise NotFoundError(f"there is no example {name[:100]!r}; {suggestion(name, specs)}")
    return _submit(specs[name], idempotency_key())


def _submit(spec: Spec, key: str | None) -> Response:
    _check_webhooks(spec)
    g.experiment_id = submission.submit(service().database, service().broker, spec, key)
    response = json_response(_awaited(g.experiment_id), 202)
    response.location = f"/v1/experiments/{g.experiment_id}"
    return response


def _check_webhooks(spec: Spec) -> None:
    known = service().settings.webhooks
    for position, name in enumerate(spec.webhooks):
        if name not in known:
            detail = f"BIASVAR_WEBHOOKS has no webhook {name[:100]!r}; {suggestion(name, known)}"
            raise SpecError.at(pointer("webhooks", position), detail)


def _awaited(experiment_id: str) -> ExperimentInfo:
    has_left = request.environ.get("waitress.client_disconnected", lambda: False)
    return service().waiting_room.wait(experiment_id, wait_seconds(), has_left)
