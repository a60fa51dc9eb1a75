"""The page on which an experiment is put together and checked."""

import json
from collections import defaultdict
from dataclasses import dataclass

from flask import Blueprint, g, render_template, request

from biasvar.core.errors import Fault, NotFoundError, SpecError
from biasvar.core.estimators.catalogue import describe_estimators
from biasvar.core.examples import example_specs
from biasvar.core.plan import Plan
from biasvar.core.queries import PageQuery
from biasvar.core.reading import ReadOptions
from biasvar.core.resources import DatasetInfo
from biasvar.core.spec_parsing import parse_spec
from biasvar.store.dataset_queries import get_dataset, list_datasets
from biasvar.store.editing import spec_to_rerun
from biasvar.store.submission import plan_for
from biasvar_service.context import service
from biasvar_service.web import snippets
from biasvar_service.web.fields import fields_of, write_value
from biasvar_service.web.spec_form import MODES, SKLEARN, Entry, SpecForm, spec_fields

_COLUMN_FIELDS = (
    *(f"dataset.{key}" for key in ("target", "features", "exclude", "truth", "group", "time")),
    "cv.fold_column",
)
_FORMULA = {"synthetic.truth": "sin(pi*x)", "synthetic.noise_sd": "0.3", "synthetic.n_train": "30"}

blueprint = Blueprint("editor", __name__)


@dataclass(frozen=True)
class ParameterLine:
    entry: Entry
    description: str = ""
    """Empty where the user names the parameter."""


@blueprint.get("/new")
def new() -> str:
    """A blank form, or one filled in `?from=` an experiment or an `?example=`."""
    if experiment_id := request.args.get("from"):
        spec = spec_to_rerun(service().database, experiment_id).as_submitted()
    elif name := request.args.get("example"):
        if name not in example_specs():
            raise NotFoundError(f"there is no example named {name[:100]!r}")
        spec = example_specs()[name].as_submitted()
    else:
        spec = {"data": {"kind": "dataset"}, "estimator": {"name": "ridge"}}
    form = SpecForm.of(spec)
    if form.kind != "synthetic":
        form.values.update(_FORMULA)
    return _page(form, _dataset(form))


@blueprint.post("/new")
def check() -> str:
    """The page for the form as it now stands. Nothing is stored."""
    form = SpecForm(request.form.copy())
    dataset = _dataset(form)
    changed = request.args.get("changed")
    if changed == "estimator.name":
        form.values.poplist("typed")
    if changed == "dataset.id":
        for name in _COLUMN_FIELDS:
            form.values.poplist(name)
        form.values["dataset.target"] = dataset.columns[-1].name if dataset else ""
    return _page(form, dataset)


def _dataset(form: SpecForm) -> DatasetInfo | None:
    dataset_id = form.values.get("dataset.id")
    try:
        return get_dataset(service().database, dataset_id) if dataset_id else None
    except NotFoundError:
        return None  # Planning says so, beside the field.


def _page(form: SpecForm, dataset: DatasetInfo | None) -> str:
    spec, url = form.spec(), request.url_root.rstrip("/")
    plan, faults = _try(form)
    faults_at: dict[str, list[Fault]] = defaultdict(list)
    for fault in faults:
        faults_at[form.place(fault)].append(fault)
    return render_template(
        "web/new.html",
        form=form,
        fields=spec_fields(),
        column_fields=_COLUMN_FIELDS,
        read_options=fields_of(ReadOptions.model_json_schema(), {}, prefix=("read",)),
        dataset=dataset,
        datasets=list_datasets(service().database, PageQuery()).items,
        estimators=describe_estimators(),
        sklearn=SKLEARN,
        lines=_parameter_lines(form),
        modes=MODES,
        webhooks=list(service().settings.webhooks),
        plan=plan,
        faults=faults,
        faults_at=faults_at,
        spec=json.dumps(spec),
        curl=snippets.curl(url, spec, with_token=g.token is not None),
        python=snippets.python(url, spec),
    )


def _try(form: SpecForm) -> tuple[Plan | None, tuple[Fault, ...]]:
    """The plan, or what stands in its way. Before there is any data, neither."""
    if form.kind == "dataset" and not form.values.get("dataset.id"):
        return None, ()
    try:
        return plan_for(service().database, parse_spec(form.spec(), service().limits)), ()
    except SpecError as error:
        return None, error.faults


def _parameter_lines(form: SpecForm) -> list[ParameterLine]:
    """The lines that are filled in, then the other known parameters, then a blank line."""
    known = {
        name: f"{info.description} Default {write_value(info.default)}."
        for estimator in describe_estimators()
        if estimator.name == form.estimator
        for name, info in estimator.params.items()
    }
    known["n_train"] = "Several sizes of training set give a learning curve."
    entries = form.entries()
    filled = {entry.parameter for entry in entries}
    entries += [Entry(name) for name in (*known, "") if name not in filled]
    return [ParameterLine(entry, known.get(entry.parameter, "")) for entry in entries]
