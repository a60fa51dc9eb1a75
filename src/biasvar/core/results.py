"""The results document, and the detail of its rows."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from biasvar.core.spec import CvFigure, LossName, MethodName, Spec

Params = dict[str, JsonValue]
Figure = float | None

TERMS = ("error", "noise", "bias2", "variance", "bias2_plus_noise", "variance_effect")


class Document(BaseModel):
    """Something that biasvar answers with. A figure that cannot be known is `None`."""

    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class Row(Document):
    """The figures of one grid point. `<figure>_se` is a standard error, and 0 where exact."""

    index: int
    params: Params
    error: Figure = None
    error_se: Figure = None
    noise: Figure = None
    noise_se: Figure = None
    bias2: Figure = None
    bias2_se: Figure = None
    variance: Figure = None
    variance_se: Figure = None
    bias2_plus_noise: Figure = None
    bias2_plus_noise_se: Figure = None
    variance_effect: Figure = None
    variance_effect_se: Figure = None
    train_error: Figure = None
    train_error_se: Figure = None
    cv_error: Figure = None
    cv_se: Figure = None
    cv_r2: Figure = None
    cv_accuracy: Figure = None
    cv_balanced_accuracy: Figure = None
    cv_auc: Figure = None
    cv_average_precision: Figure = None
    df: Figure = None
    coef_norm2: Figure = None
    nonzero: Figure = None
    member_variance: Figure = None
    member_correlation: Figure = None
    regime: Literal["underfit", "overfit", "balanced"] | None = None
    heavy_tailed: bool = False
    not_converged: int = Field(0, description="How many of this row's fits did not converge.")
    failure: str | None = Field(None, description="Why this grid point has no figures.")


FIGURES = tuple(name for name, field in Row.model_fields.items() if field.annotation == Figure)


class Choice(Document):
    index: int
    params: Params


class Win(Choice):
    share: float = Field(description="The share of the repeats that this setting won.")


class NestedError(Document):
    """The cross-validated error of the whole procedure: select a setting, then fit it."""

    error: float
    se: Figure
    wins: list[Win] = Field(description="The settings that the outer folds selected.")


class Selection(Document):
    by: CvFigure | Literal["error"]
    min: Choice | None
    one_se: Choice | None = None
    at_grid_edge: bool = False
    wins: list[Win] = Field([], description="With repeated cross-validation, who won how often.")
    nested: NestedError | None = None


class Diagnosis(Document):
    """What limits the `min` row, and what to do about it."""

    noise_low: Figure = None
    noise_high: Figure = None
    noise_basis: str | None = Field(None, description="Where the noise range comes from.")
    baseline_error: Figure = Field(None, description="The error of predicting a constant.")
    limited_by: Literal["noise", "bias", "variance", "unclear"] | None = None
    advice: str | None = None
    error_with_twice_the_rows: Figure = None


class AxisInfo(Document):
    """One axis of the grid, as a figure needs it."""

    name: str
    scale: Literal["linear", "log", "category"]
    simpler: Literal["lower", "higher"] | None


class Provenance(Document):
    spec: Spec = Field(description="The spec with every default filled in.")
    seed: int
    dataset_hash: str | None
    folds_hash: str | None = Field(description="Equal hashes mean the same folds.")
    versions: dict[str, str]
    compute_seconds: float


class Results(Document):
    method: MethodName
    loss: LossName
    replications: int | None
    partial: bool = False
    axes: list[AxisInfo]
    classes: list[str] | None = Field(None, description="Of two classes, the last is positive.")
    rows: list[Row]
    selection: Selection
    diagnosis: Diagnosis
    notes: list[str]
    provenance: Provenance


class PointTerms(Document):
    """The terms at one test point. Their mean under `weight` is the row's figure."""

    x: float | list[float] | None = Field(description="The input, on synthetic or 1-D data.")
    row: int | None = Field(description="On a dataset, the test row's position from 0.")
    weight: float
    mean: Figure = Field(description="The mean prediction; for two classes, of the positive one.")
    error: Figure
    noise: Figure
    bias2: Figure
    variance: Figure
    bias2_plus_noise: Figure
    variance_effect: Figure


class DataSample(Document):
    x: list[float]
    y: list[float]


class Curves(Document):
    """Fits to one input, along `x`. For two classes, the probability of the positive one."""

    x: list[float]
    mean: list[Figure]
    truth: list[Figure] | None
    fits: list[list[Figure]] = Field(description="Up to 30 fits, each to its own training set.")
    sample: DataSample
    noise: list[Figure] | None
    bias2: list[Figure] | None
    variance: list[Figure]


class Coefficient(Document):
    """One coefficient over the training sets, in the data's own units."""

    feature: str
    mean: Figure
    sd: Figure
    selected: Figure = Field(description="The share of fits in which it was not zero.")


class Fold(Document):
    repeat: int
    fold: int
    rows: int = Field(description="How many rows were held out.")
    error: Figure


class RowDetail(Row):
    points: list[PointTerms]
    curves: Curves | None
    coefficients: list[Coefficient] | None
    folds: list[Fold] | None


class Contender(Document):
    """What comparing needs of one experiment: its `min` row, and what that row measures."""

    row: Row
    estimator: str
    loss: LossName
    subject: dict[str, str] = Field(description="What is predicted. Comparable ones agree on it.")
    folds_hash: str | None
    folds: list[Fold]
    held_out_ratio: Figure = Field(description="Held-out rows over training rows, in a fold.")


class ComparisonItem(Row):
    """An experiment's `min` row, against the best one's."""

    experiment: str
    estimator: str
    difference: float
    difference_se: Figure
    paired: bool
    distinguishable: bool | None = Field(description="Whether the difference is not 0, at 95%.")
    difference_low: Figure = Field(description="The lower end of a 95% interval.")
    difference_high: Figure
    bias_difference: Figure = Field(description="The difference in `bias2_plus_noise`.")
    variance_difference: Figure = Field(description="The difference in `variance_effect`.")


class Comparison(Document):
    by: Literal["cv_error", "error"]
    best: str
    items: list[ComparisonItem]
    notes: list[str]
