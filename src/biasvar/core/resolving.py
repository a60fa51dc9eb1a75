"""Checks a spec against its data and its estimator, and fills in its defaults."""

from dataclasses import dataclass

from biasvar.core.class_labels import weights_by_code
from biasvar.core.data.dataset import Dataset, Tables
from biasvar.core.data.normal import NormalObservations
from biasvar.core.data.source import Source
from biasvar.core.data.synthetic import Synthetic
from biasvar.core.errors import LimitError, SpecError, pointer
from biasvar.core.estimators.base import Estimator, Shape
from biasvar.core.estimators.catalogue import losses_of
from biasvar.core.folds import Folds, make_folds
from biasvar.core.grid import SIZE_AXIS, Axis, check_grid, make_grid, size_axis
from biasvar.core.job import Job
from biasvar.core.limits import Limits
from biasvar.core.losses import make_loss
from biasvar.core.methods.choice import choose_method
from biasvar.core.spec import CrossValidation, CvFigure, LossName, MethodName, Spec
from biasvar.core.stages.scores import RANKING_FIGURES, figures_for
from biasvar.core.steps import resolve_steps

# The most test points by default, and the most (test point, grid point, class) cells they make.
_TEST_ROWS = 10_000
_SYNTHETIC_TEST_POINTS = 2000
_TEST_CELLS = 2_000_000
# Default replications, by the most rows that get that many. On more rows the variance is a
# smaller share of the error, so fewer replications measure the error as precisely.
_REPLICATIONS = {10_000: 200, 50_000: 100, 150_000: 50}
_FEWEST_REPLICATIONS = 30


@dataclass(frozen=True, eq=False)
class Resolved:
    spec: Spec
    job: Job
    method: MethodName
    loss: LossName
    folds: Folds | None
    notes: tuple[str, ...]


def resolve(spec: Spec, tables: Tables, limits: Limits, estimator: Estimator) -> Resolved:
    sizes = size_axis(spec.grid, limits)
    source = _source(spec, estimator, sizes, tables, limits)
    folds, cv = _folds(spec, source)
    standardize = spec.estimator.standardize
    standardize = estimator.standardizes if standardize is None else standardize
    fewest = min(source.rows, int(folds.training_sizes.min())) if folds else source.rows
    shape = Shape(source.rows, fewest, source.width, len(source.labels), standardize)

    params, axes = spec.estimator.params, spec.grid
    if axes is None:
        default = estimator.default_grid(shape, *source.glimpse())
        axes = {name: values for name, values in default.items() if name not in params}
    steps = resolve_steps(spec.estimator.steps, source.feature_names, shape.classes)
    grid = make_grid(axes, params, estimator, steps, limits)
    if not estimator.reads_table:
        grid = weights_by_code(grid, source.labels)
    check_grid(grid, estimator, shape)
    estimator = estimator.for_points([point.point for point in grid.points])

    loss_name = _loss(spec, estimator, shape)
    loss = make_loss(loss_name, shape.classes, source.positive)
    usual = _TEST_ROWS if isinstance(source, Dataset) else _SYNTHETIC_TEST_POINTS
    affordable = max(_TEST_CELLS // (len(grid.points) * loss.width), 100)
    most_test_points = spec.max_test_points or min(usual, affordable)
    job = Job(source, estimator, loss, grid, shape, spec.seed, most_test_points)
    method, notes = choose_method(spec.method, job)

    filled = {
        "data": source.spec,
        "estimator": spec.estimator.model_copy(
            update={"params": grid.fixed, "standardize": standardize}
        ),
        "grid": {axis.name: list(axis.values) for axis in grid.axes},
        "method": method,
        "loss": loss_name,
        "replications": _replications(spec, method, source.rows, limits),
        "cv": cv,
        "select_by": _select_by(spec, shape, folds),
        "max_test_points": most_test_points,
    }
    resolved = spec.model_copy(update=filled)
    return Resolved(resolved, job, method, loss_name, folds, (*source.notes, *notes))


def _source(
    spec: Spec, estimator: Estimator, sizes: Axis | None, tables: Tables, limits: Limits
) -> Source:
    data, size = spec.data, max(sizes.values) if sizes else None
    if data.kind == "normal":
        if estimator.estimand is None:
            detail = "`normal` data is for the estimators sample_variance and normal_mean"
            raise SpecError.at("/estimator/name", detail)
        if spec.estimator.steps:
            raise SpecError.at("/estimator/steps", "`normal` data has no features to transform")
        return NormalObservations(data, size, estimator.estimand, spec.seed, limits)
    if estimator.estimand is not None:
        raise SpecError.at("/data/kind", f"{estimator.name} needs data of the kind `normal`")

    classify: bool | None = None
    if spec.loss is not None:
        classify = spec.loss != "squared"
        _check_loss(spec.loss, estimator)
    elif estimator.regresses != estimator.classifies:
        classify = estimator.classifies
    if data.kind == "synthetic":
        return Synthetic(data, size, bool(classify), spec.seed, limits)
    fold_column = spec.cv.fold_column if spec.cv else None
    dataset = Dataset(data, tables, classify, fold_column, spec.seed, not estimator.reads_table)
    if sizes and size and size > dataset.rows:
        at = pointer("grid", SIZE_AXIS, sizes.values.index(size))
        raise SpecError.at(at, f"{size:,} is more than the {dataset.rows:,} training rows")
    return dataset


def _folds(spec: Spec, source: Source) -> tuple[Folds | None, CrossValidation | None]:
    cv = spec.cv
    if "cv" not in spec.model_fields_set and (isinstance(source, Dataset) or spec.method == "cv"):
        cv = CrossValidation()
    if cv is None:
        if spec.method == "cv":
            raise SpecError.at("/cv", "the method `cv` needs folds, so this cannot be null")
        return None, None
    if isinstance(source, NormalObservations):
        at = "/method" if spec.method == "cv" else "/cv"
        raise SpecError.at(at, "`normal` data has no rows to hold out")
    if cv.fold_column is not None and not isinstance(source, Dataset):
        raise SpecError.at("/cv/fold_column", "only a dataset has columns")
    return make_folds(cv, source.sample(), bool(source.labels), spec.seed)


def _check_loss(loss: LossName, estimator: Estimator) -> None:
    if loss not in (losses := losses_of(estimator)):
        detail = f"{estimator.name} cannot be scored by `{loss}`; use {' or '.join(losses)}"
        raise SpecError.at("/loss", detail)


def _loss(spec: Spec, estimator: Estimator, shape: Shape) -> LossName:
    for_classes: LossName = "brier" if estimator.gives_probabilities else "zero_one"
    loss = spec.loss or (for_classes if shape.classes else "squared")
    _check_loss(loss, estimator)
    return loss


def _replications(spec: Spec, method: MethodName, rows: int, limits: Limits) -> int | None:
    if spec.replications is not None and spec.replications > limits.replications:
        detail = f"{spec.replications:,} is more than {limits.describe('replications')}"
        raise LimitError.at("/replications", detail)
    if method in ("exact", "cv"):
        return None
    usual = next((n for most, n in _REPLICATIONS.items() if rows <= most), _FEWEST_REPLICATIONS)
    return spec.replications or min(usual, limits.replications)


def _select_by(spec: Spec, shape: Shape, folds: Folds | None) -> CvFigure | None:
    if folds is None:
        if spec.select_by is not None:
            raise SpecError.at("/select_by", "this needs cross-validation; set `cv`")
        return None
    figure = spec.select_by or "cv_error"
    if figure not in (figures := figures_for(shape.classes)):
        raise SpecError.at("/select_by", f"for this target choose from {', '.join(figures)}")
    if figure in RANKING_FIGURES and folds.sizes.max() < 2:
        raise SpecError.at("/select_by", f"a fold of one row has no `{figure}`; use fewer folds")
    return figure
