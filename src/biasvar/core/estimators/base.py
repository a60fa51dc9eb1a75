"""What an estimator is: one operation that predicts for every grid point at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import JsonValue

from biasvar.core.arrays import Floats, Index, Mask, Matrix, Vector
from biasvar.core.estimators.parameter import Parameter

Point = Mapping[str, Any]
"""One grid point: a validated value for each of the estimator's parameters."""


@dataclass(frozen=True)
class Shape:
    """What is known of the fits before any is made."""

    rows: int
    """Rows in a full training set."""
    fewest_rows: int
    """Rows in the smallest training set that a figure is reported for, such as a fold's."""
    features: int
    classes: int
    """0 for regression."""
    standardize: bool
    fits: int = 1
    """How many training sets share one pool, and so share the cost of `prepare`."""


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows that training sets are drawn from, followed by rows that are only predicted."""

    x: Matrix
    """(rows, features): encoded, finite, C-contiguous, not standardised, and never written to."""
    trainable: int
    """Only the first `trainable` rows of `x` are ever trained on."""
    names: tuple[str, ...]
    classes: int
    """0 for regression."""
    standardize: bool
    """Whether to scale as `StandardScaler` would, by each training set's own mean and spread."""
    shared: bool
    """Whether many training sets will use this pool, so that sorting or indexing it pays."""
    source_rows: Index | None = None
    """On a dataset, each row's position in the table."""


class TrainingSet(NamedTuple):
    y: Vector
    """(trainable,) targets. Classes are 0.0, 1.0, …, and a training set may lack some."""
    counts: Index
    """(trainable,) how often each row is in the set. A fit equals one to the repeated rows."""
    test: Index
    """The rows of `Pool.x` to predict, ascending. They may include training rows."""
    seed: int
    """Below 2³². The only source of the fit's own randomness."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """What the fits to one training set give, for each of G grid points."""

    values: Floats
    """(test, G) for regression. For classes (test, G, classes): probabilities, or where the
    estimator has none, scores whose largest marks the predicted class."""
    failures: Mapping[int, str] = field(default_factory=dict)
    """Why a grid point has no fit. Its `values` are ignored."""
    not_converged: Mask | None = None
    """(G,)"""
    figures: Mapping[str, Vector] = field(default_factory=dict)
    """Any of `df`, `coef_norm2` and `nonzero`, each (G,) with NaN where it does not apply."""
    coefficients: Matrix | None = None
    """(terms, G) without the intercept, in the units of `Pool.x`. NaN where a point lacks one."""
    terms: tuple[str, ...] = ()
    """The name of each row of `coefficients`."""
    member_spread: Matrix | None = None
    """(test, G) for an averaging ensemble: the unbiased variance between its members'
    predictions, summed over classes. NaN where one member was grown."""


Fit = Callable[[TrainingSet], Prediction]
"""Several threads may call one `Fit` at once."""


class Smoother(Protocol):
    """A linear map S from the (trainable,) targets to some outputs."""

    def apply(self, y: Vector) -> Vector:
        """S y."""

    def variance(self, noise_variance: Vector) -> Vector:
        """Σᵢ Sⱼᵢ² σᵢ² for each output j."""

    def leverage(self) -> Vector:
        """Sᵢᵢ for each trainable row i."""


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A fit to every trainable row once, as a linear function of y."""

    prediction: Smoother
    """Its outputs are the predictions at every row of `Pool.x`."""
    coefficients: Smoother | None = None
    """Its outputs are the coefficients, in the units of `Pool.x`."""
    terms: tuple[str, ...] = ()


class Cost(NamedTuple):
    """A rough price of one `Fit` call on one core. It sizes shards and enforces limits."""

    seconds: float
    memory_bytes: float


class PointError(ValueError):
    """A parameter's value that cannot be fitted to this data."""

    def __init__(self, parameter: str, detail: str) -> None:
        super().__init__(detail)
        self.parameter = parameter


class Estimator(ABC):
    """A family of models. An instance holds no state, and knows nothing of methods or losses."""

    name: str
    description: str
    parameters: Mapping[str, Parameter]
    regresses = True
    classifies = False
    gives_probabilities = True
    standardizes = False
    """The default of `standardize`."""
    linear_in_y = False
    """Whether `linear_fits` exists. `is_linear` may still deny it for a point."""
    shares_work = True
    """False where each grid point is its own fit, so that a slow grid may be cut across shards."""
    reads_table = False
    """True where the estimator holds the raw rows itself and finds them by `Pool.source_rows`."""
    estimand: Literal["mean", "variance"] | None = None
    """The parameter of `normal` data that it estimates. None for a model that predicts."""

    @abstractmethod
    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        """Do the work that training sets from `pool` share, and return what fits one of them."""

    @abstractmethod
    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        """The price of fitting `points` to `shape.rows` rows and predicting `test_rows`."""

    @abstractmethod
    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        """An unfitted scikit-learn estimator or pipeline that predicts as `Fit` does.

        It takes encoded rows, and includes the scaling where `shape.standardize` asks for it.
        """

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        """A grid that suits the data, of which `x` and `y` are a sample. It passes `check`."""
        return {}

    def for_points(self, points: Sequence[Point]) -> "Estimator":
        """This estimator, with any traits that depend on its parameters settled for `points`."""
        return self

    def check(self, point: Point, shape: Shape) -> None:  # noqa: B027
        """Raise `PointError` where `point` cannot be fitted to data of this shape."""

    def is_linear(self, point: Point) -> bool:
        """Whether the regression fit at `point` is a fixed linear function of y."""
        return self.linear_in_y

    def has_loo_shortcut(self, point: Point, standardize: bool) -> bool:
        """Whether eᵢ/(1 − hᵢᵢ) is exactly the residual of a fit without row i."""
        return False

    def linear_fits(self, pool: Pool, points: Sequence[Point]) -> Iterator[LinearFit]:
        """One `LinearFit` for each point, in order."""
        raise NotImplementedError

    def members(self, point: Point) -> int | None:
        """How many members the fit at `point` averages, if it is an averaging ensemble."""
        return None
