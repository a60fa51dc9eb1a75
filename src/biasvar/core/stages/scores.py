"""The `cv_` figures of one fold."""

import numpy as np

from biasvar.core.arrays import Floats, Mask, Matrix, Vector
from biasvar.core.losses import Loss
from biasvar.core.spec import CvFigure

RANKING_FIGURES: tuple[CvFigure, ...] = ("cv_auc", "cv_average_precision")


def figures_for(classes: int) -> tuple[CvFigure, ...]:
    if not classes:
        return "cv_error", "cv_r2"
    return "cv_error", "cv_accuracy", "cv_balanced_accuracy", *RANKING_FIGURES


class Scorer:
    """Scores folds so that their size-weighted mean is the figure over all the held-out `y`.

    The ranking figures are the exception: each fold's model has its own scale, so they are means
    of the folds' own values, as in scikit-learn.
    """

    def __init__(self, loss: Loss, y: Vector) -> None:
        self._loss = loss
        if loss.classes:
            sizes = np.bincount(y.astype(np.int64), minlength=loss.classes)
            self._class_weights = len(y) / (np.count_nonzero(sizes) * np.maximum(sizes, 1))
        else:
            self._spread = y.var()

    def of_errors(self, errors: Floats) -> dict[str, Floats]:
        """The figures of a regression, which follow from its mean squared errors."""
        return {"cv_error": errors, "cv_r2": 1.0 - errors / self._spread}

    def __call__(self, values: Floats, z: Floats, y: Vector) -> dict[str, Floats]:
        """Each figure for each grid point, from a fold's predictions and their embedding."""
        loss = self._loss
        errors = loss.of(z, loss.target(y)).mean(axis=0)
        if not loss.classes:
            return self.of_errors(errors)
        codes = y.astype(np.int64)
        hits = values.argmax(axis=-1) == codes[:, None]
        scored = [loss.positive] if loss.classes == 2 else range(loss.classes)
        present = [c for c in scored if 0 < np.count_nonzero(codes == c) < len(codes)]
        rankings = [ranking_scores(values[..., c], codes == c) for c in present]
        auc, precision = np.mean(rankings, axis=0) if present else np.full((2, len(errors)), np.nan)
        return {
            "cv_error": errors,
            "cv_accuracy": hits.mean(axis=0),
            "cv_balanced_accuracy": self._class_weights[codes] @ hits / len(codes),
            "cv_auc": auc,
            "cv_average_precision": precision,
        }


def ranking_scores(scores: Matrix, positive: Mask) -> Matrix:
    """(2, G): the AUC and the average precision of each column. Tied scores share a threshold."""
    found = np.empty((2, scores.shape[1]))
    of_positives, of_negatives = np.sort(scores[positive].T), np.sort(scores[~positive].T)
    for g, (wanted, others) in enumerate(zip(of_positives, of_negatives, strict=True)):
        below, not_above = np.searchsorted(others, wanted), np.searchsorted(others, wanted, "right")
        true_positives = len(wanted) - np.searchsorted(wanted, wanted)
        found[0, g] = (below + not_above).mean() / (2 * len(others))
        found[1, g] = (true_positives / (true_positives + len(others) - below)).mean()
    return found
