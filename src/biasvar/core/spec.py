"""The spec: what an experiment is asked to do. `spec_parsing` reads one from outside."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, JsonValue, Tag

ColumnType = Literal["number", "category", "date", "text"]
MethodName = Literal["exact", "simulate", "bootstrap", "split", "cv"]
LossName = Literal["squared", "zero_one", "log", "brier"]
CvFigure = Literal[
    "cv_error", "cv_r2", "cv_accuracy", "cv_balanced_accuracy", "cv_auc", "cv_average_precision"
]


def _whole(value: Any) -> Any:
    """JSON has one kind of number, so 1e3 and 15.0 are integers too."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


_WHOLE = BeforeValidator(_whole)
# PostgreSQL refuses NUL in text.
_NO_NUL = r"^[^\x00]*$"
Text = Annotated[str, Field(max_length=500, pattern=_NO_NUL)]
Note = Annotated[str, Field(max_length=10_000, pattern=_NO_NUL)]
TagKey = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00:]*$")]
Tags = Annotated[dict[TagKey, Text], Field(max_length=50)]
# The bound keeps fourth powers, which standard errors need, inside a double.
Number = Annotated[float, Field(ge=-1e50, le=1e50)]
Spread = Annotated[float, Field(ge=0, le=1e50)]
Count = Annotated[int, Field(ge=1, le=10**9), _WHOLE]
Several = Annotated[int, Field(ge=2, le=10**9), _WHOLE]
Points = Annotated[list[Number] | list[list[Number]], Field(min_length=1)]


class Part(BaseModel):
    """A part of a spec: frozen, strictly typed, and with no unknown keys."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


class Inputs(Part):
    """The distribution of the inputs."""

    distribution: Literal["uniform", "normal"] = "uniform"
    low: Number | None = Field(None, description="Uniform: the lower end. Default −1.")
    high: Number | None = Field(None, description="Uniform: the upper end. Default 1.")
    mean: Number | None = Field(None, description="Normal: the mean. Default 0.")
    sd: Spread | None = Field(None, description="Normal: the standard deviation. Default 1.")
    correlation: float | None = Field(
        None, gt=-1, lt=1, description="Normal: the correlation of every pair. Default 0."
    )
    dim: Count | None = Field(None, description="Default: as many as the formulas have.")


class SyntheticData(Part):
    """Data drawn from a known truth."""

    kind: Literal["synthetic"]
    truth: str | Number = Field(
        description="f(x) as a formula in x, or x1…xp. For classes, P(y = 1)."
    )
    noise_sd: Spread | str | None = Field(
        None, description="The standard deviation of the noise: a number or a formula."
    )
    inputs: Inputs = Inputs()
    n_train: Count | None = Field(None, description="Rows in each training set.")
    design: Literal["random", "fixed"] | None = Field(
        None,
        description="`random` draws new inputs in each replication, and `fixed` only new noise."
        " Default `random`, or `fixed` with `x`.",
    )
    x: Points | None = Field(None, description="The fixed training inputs.")
    x_test: Points | None = Field(None, description="The points to average over.")


class HeldOut(Part):
    """The test rows: another dataset, or a share of this one."""

    dataset: Text | None = None
    fraction: float | None = Field(None, gt=0, lt=1)


class DatasetData(Part):
    """An uploaded table."""

    kind: Literal["dataset"]
    id: Text = Field(description="The dataset's id. For `biasvar run`, a file's path.")
    target: Text = Field(description="The column to predict.")
    features: list[Text] | None = Field(
        None, min_length=1, description="Default: every usable column that has no other role."
    )
    exclude: list[Text] = Field([], description="Columns to leave out of the features.")
    types: dict[Text, ColumnType] = Field({}, description="Overrides of columns' types.")
    test: HeldOut | None = Field(
        None, description="Default: each row is tested by the fits that did not see it."
    )
    noise_sd: Spread | None = Field(None, description="The noise, where it is known.")
    truth: Text | None = Field(None, description="A column that holds f(x).")
    group: Text | None = Field(None, description="A column whose rows stay together.")
    time: Text | None = Field(None, description="A column to order by: fits see only the past.")
    positive: Text | bool | Number | None = Field(
        None, description="The positive one of two classes. Default: the rarer."
    )
    max_rows: Count | None = Field(None, description="Use a seeded subsample of this many rows.")


class NormalData(Part):
    """Normal observations, for estimating a parameter."""

    kind: Literal["normal"]
    mean: Number | Annotated[list[Number], Field(min_length=1)] = 0.0
    sd: Spread = Field(1.0, gt=0)
    n: Count = Field(1, description="Observations of each mean.")


class Step(Part):
    """One scikit-learn transformer, fitted to each training set."""

    id: str = Field(
        pattern=r"^[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*$",
        max_length=50,
        description="The grid reaches the step's parameters as `id__param`.",
    )
    name: Text = Field(description="`sklearn.<Transformer>`.")
    params: dict[Text, JsonValue] = {}
    columns: list[Text] | None = Field(None, min_length=1, description="Default: all of them.")


class EstimatorSpec(Part):
    """The model."""

    name: Text = Field(description="A name from `/v1/estimators`, or `sklearn.<ClassName>`.")
    params: dict[Text, JsonValue] = Field({}, description="Parameters that the grid holds fixed.")
    standardize: bool | None = Field(
        None, description="Default: true for the named estimators that depend on scale."
    )
    steps: list[Step] = Field([], max_length=20, description="Preprocessing, in order.")


Ends = Annotated[list[Number], Field(min_length=2, max_length=2)]


class Range(Part):
    """`num` values between two ends, both included, on a log or a linear scale."""

    log: Ends | None = None
    linear: Ends | None = None
    num: Count = 20


def _axis_kind(value: Any) -> str:
    return "range" if isinstance(value, dict | Range) else "list"


Axis = Annotated[
    Annotated[list[JsonValue], Field(min_length=1), Tag("list")] | Annotated[Range, Tag("range")],
    Discriminator(_axis_kind),
]


class CrossValidation(Part):
    """How the rows are cut into folds."""

    folds: Several | Literal["loo"] | None = Field(
        None, description="A number, or `loo` to leave one out. Default 10."
    )
    repeats: Annotated[int, Field(ge=1, le=1000), _WHOLE] = 1
    fold_column: Text | None = Field(None, description="A column that names each row's fold.")
    nested: bool = Field(
        False, description="Also select inside each fold, for an unbiased error of the selection."
    )


class Spec(Part):
    """An experiment. Only `data` and `estimator` are required."""

    name: Text | None = None
    tags: Tags = {}
    note: Note | None = None
    data: SyntheticData | DatasetData | NormalData = Field(discriminator="kind")
    estimator: EstimatorSpec
    grid: dict[Text, Axis] | None = Field(
        None, description="Default: the estimator's own, scaled to the data. `{}` is one point."
    )
    method: Literal["auto"] | MethodName = "auto"
    loss: LossName | None = Field(
        None, description="Default: `squared`; for classes `brier`, or else `zero_one`."
    )
    replications: Several | None = Field(None, description="Default 200, or fewer on large data.")
    tolerance: float | None = Field(
        None,
        gt=0,
        description="Stop once the standard error that replications reduce is within this share"
        " of each row's error.",
    )
    cv: CrossValidation | None = Field(
        None, description="Default: ten folds on a dataset, and none otherwise. `null` is none."
    )
    select_by: CvFigure | None = Field(None, description="Default `cv_error`.")
    max_test_points: Count | None = Field(
        None, description="The most test points that the terms average over."
    )
    seed: Annotated[int, Field(ge=0, lt=2**63), _WHOLE] = 0
    webhooks: list[Text] = Field(
        [], max_length=10, description="Names of the operator's webhooks to call at the end."
    )

    def as_submitted(self) -> dict[str, Any]:
        """The keys that were given and no others, since `"cv": null` differs from no `cv`."""
        return self.model_dump(mode="json", exclude_unset=True)
