"""Which figures of a result are shown, and under what name and colour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from biasvar.core.results import Figure, Results, Row
from biasvar.figures.chart import BLUE, GREEN, GREY, INK, ORANGE, PURPLE

LOSS_LABELS = {
    "squared": "Squared error",
    "zero_one": "Misclassification rate",
    "log": "Log loss",
    "brier": "Brier score",
}


@dataclass(frozen=True)
class Measure:
    """One figure of a row."""

    field: str
    label: str
    colour: str = INK
    symbol: str = "circle"
    dash: str = "solid"

    def of(self, row: Row) -> Figure:
        figure: Figure = getattr(row, self.field)
        return figure

    def se(self, row: Row) -> Figure:
        """The standard error, or `None` where it is no more than the rounding of an exact one."""
        se: Figure = getattr(row, "cv_se" if self is CV_ERROR else f"{self.field}_se", None)
        return se if se and se > 1e-12 * abs(self.of(row) or 0) else None

    def known(self, rows: Sequence[Row]) -> bool:
        return any(self.of(row) is not None for row in rows)


ERROR = Measure("error", "Total error")
NOISE = Measure("noise", "Noise", GREY, "hexagon", "longdash")
BIAS2 = Measure("bias2", "Bias²", BLUE, "square")
BIAS2_PLUS_NOISE = Measure("bias2_plus_noise", "Bias² + noise", BLUE, "square")
VARIANCE = Measure("variance", "Variance", ORANGE, "diamond")
VARIANCE_EFFECT = Measure("variance_effect", "Variance effect", ORANGE, "diamond")
DISAGREEMENT = Measure("variance", "Variance (not a term)", ORANGE)
TRAIN_ERROR = Measure("train_error", "Training error", GREEN, "x", "dot")
CV_ERROR = Measure("cv_error", "Cross-validated error", PURPLE, "cross", "dash")
COEF_NORM2 = Measure("coef_norm2", "‖θ‖²")
SCORES = (
    Measure("cv_r2", "Cross-validated R²", PURPLE),
    Measure("cv_accuracy", "Cross-validated accuracy", PURPLE),
    Measure("cv_balanced_accuracy", "Cross-validated balanced accuracy", PURPLE),
    Measure("cv_auc", "Cross-validated AUC", PURPLE),
    Measure("cv_average_precision", "Cross-validated average precision", PURPLE),
)
MODEL_FIGURES = (
    Measure("df", "Degrees of freedom"),
    COEF_NORM2,
    Measure("nonzero", "Non-zero coefficients"),
    Measure("member_variance", "Member variance v"),
    Measure("member_correlation", "Member correlation ρ"),
)
_BY_FIELD = {measure.field: measure for measure in (ERROR, CV_ERROR, *SCORES)}


def additive_terms(rows: Sequence[Row], loss: str) -> list[Measure]:
    """The terms that add up to `error`, from the bottom of a stack. None under method `cv`."""
    spread = VARIANCE_EFFECT if loss == "zero_one" else VARIANCE
    if not spread.known(rows):
        return []
    if not all(BIAS2.known([row]) for row in rows if spread.known([row])):
        return [BIAS2_PLUS_NOISE, spread]
    return [NOISE, BIAS2, spread] if any(row.noise for row in rows) else [BIAS2, spread]


def is_wild(row: Row, top: float) -> bool:
    """Whether a few fits take the row's error past `top`.

    A mean over the fits may then say little: bias², for one, can swing to either side of zero.
    """
    return row.heavy_tailed and (row.error or 0) > top


def legible(row: Row, top: float) -> Row:
    """`row`, without its bias if it is wild and the bias is lost in its standard error."""
    is_lost = 3 * (row.bias2_plus_noise_se or math.inf) > (row.bias2_plus_noise or 0)
    no_bias = {"bias2": None, "bias2_plus_noise": None}
    return row.model_copy(update=no_bias) if is_lost and is_wild(row, top) else row


def criterion(field: str) -> Measure:
    """The figure that a selection or a comparison goes by."""
    return _BY_FIELD[field]


def total(results: Results) -> Measure:
    """The best measure of a row's whole error that `results` has."""
    return ERROR if ERROR.known(results.rows) else CV_ERROR


def table_columns(results: Results) -> list[Measure]:
    """Every figure that some row has."""
    terms = additive_terms(results.rows, results.loss)
    apart = [DISAGREEMENT] if VARIANCE_EFFECT in terms else []
    every = [ERROR, *terms, *apart, TRAIN_ERROR, CV_ERROR, *SCORES, *MODEL_FIGURES]
    return [measure for measure in every if measure.known(results.rows)]
