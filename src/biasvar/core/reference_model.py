"""A quick, flexible model of a dataset, whose residuals show how much of the target is noise.

It is ridge regression on the features and on Matérn bumps around some of the rows. After each
fit the features are stretched by how much the fit varies along them, so that those which do not
matter stop counting in distances.
"""

from dataclasses import dataclass

import numpy as np

from biasvar.core.arrays import Matrix, Vector

_BUMPS = 120
_STRETCHES = 2
_ROWS_PER_STRETCHED_FEATURE = 5
"""With fewer rows the stretching would itself fit the noise, and leave-one-out would miss that."""
_PENALTIES = np.logspace(-5, 2.5, 12)


@dataclass(frozen=True, eq=False)
class ReferenceFit:
    inputs: Matrix
    """(rows, features), stretched."""
    residuals: Matrix
    """(rows, outputs), each from the fit without its row."""
    residual_variance: float
    """RSS over its degrees of freedom, summed over outputs: the noise plus the fit's bias²."""
    relevance: Vector
    """(features,) the mean squared gradient along each of `inputs`."""

    @property
    def error(self) -> float:
        return float((self.residuals**2).sum(axis=1).mean())


def squared_distances(a: Matrix, b: Matrix) -> Matrix:
    distances = a @ (-2 * b.T)
    distances += (a**2).sum(axis=1)[:, None]
    distances += (b**2).sum(axis=1)
    return np.asarray(np.maximum(distances, 0, out=distances))


def fit_reference(x: Matrix, y: Matrix) -> ReferenceFit:
    """The best of the fits to standardised `x` and (rows, outputs) `y`, in random row order."""
    rows, features = x.shape
    weights = np.ones(features)
    fits = []
    can_stretch = 1 < features <= rows / _ROWS_PER_STRETCHED_FEATURE
    for _ in range(1 + _STRETCHES * can_stretch):
        # Weights that sum to 1/4 make a bump about as wide as the data.
        fits.append(_fit(x * np.sqrt(weights / (4 * weights.sum())), y - y.mean(axis=0)))
        weights = weights * fits[-1].relevance
        if not weights.any():
            break
    return min(fits, key=lambda fit: fit.error)


def _fit(x: Matrix, y: Matrix) -> ReferenceFit:
    rows = len(x)
    centres = x[: min(_BUMPS, rows // 2)]
    distance = np.sqrt(squared_distances(x, centres))
    decay = np.exp(-distance)
    bumps = (1 + distance) * decay

    # Whitening the bumps turns the ridge penalty into the kernel's own norm (Nyström).
    spectrum, whiten = np.linalg.eigh(bumps[: len(centres)])
    whiten /= np.sqrt(np.maximum(spectrum, 1e-9 * spectrum[-1]))
    design = np.hstack([bumps @ whiten, 2 * x])
    design -= design.mean(axis=0)
    spectrum, rotation = np.linalg.eigh(design.T @ design)
    design = design @ rotation

    gains = 1 / (np.maximum(spectrum, 0)[:, None] + _PENALTIES)
    coefficients = gains.T[:, :, None] * (design.T @ y)
    residuals = y - design @ coefficients
    left_out = residuals / (1 - 1 / rows - design**2 @ gains).T[:, :, None]
    best = (left_out**2).sum(axis=(1, 2)).argmin()
    shrinkage = spectrum * gains[:, best]
    freedom = rows - 1 - (2 * shrinkage - shrinkage**2).sum()

    # A bump's gradient is −exp(−distance) (x − centre).
    on_bumps, on_features = np.split(rotation @ coefficients[best], [len(centres)])
    relevance = np.zeros(x.shape[1])
    for heights, slopes in zip((whiten @ on_bumps).T, 2 * on_features.T, strict=True):
        pull = decay * heights
        gradient = pull @ centres - x * pull.sum(axis=1)[:, None] + slopes
        relevance += (gradient**2).mean(axis=0)
    return ReferenceFit(x, left_out[best], (residuals[best] ** 2).sum() / freedom, relevance)
