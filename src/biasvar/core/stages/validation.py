"""Cross-validation: a unit is one fold."""

import contextlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.core.arrays import Floats, Index, Matrix, Vector
from biasvar.core.estimators.base import Cost
from biasvar.core.folds import INNER_FOLDS, Folds, inner_folds
from biasvar.core.grid import shape_at
from biasvar.core.job import Block, Job
from biasvar.core.partial import Findings, Partial
from biasvar.core.spec import CvFigure
from biasvar.core.stages.base import Tick
from biasvar.core.stages.scores import Scorer, figures_for
from biasvar.core.stages.whole_fit import fixed_training_set
from biasvar.core.streams import Purpose, at_most, stream

INNER = "inner"
# Closer to a leverage of 1 than this, eᵢ/(1 − hᵢᵢ) has lost its digits, and the row is refitted.
_LEAST_SLACK = 1e-6


def fold_mean(values: Floats, sizes: Index) -> Floats:
    """The size-weighted mean over the folds (the first axis) that have a value."""
    known = ~np.isnan(values)
    return np.asarray(sizes @ np.where(known, values, 0.0) / (sizes @ known))


def fold_error(values: Floats, folds: Folds) -> Floats:
    """√(size-weighted variance of the folds' values / (K − 1)). Repeats do not divide it."""
    sizes = folds.sizes.reshape(-1)
    spread = fold_mean((values - fold_mean(values, sizes)) ** 2, sizes)
    return np.asarray(np.sqrt(spread / (np.minimum((~np.isnan(values)).sum(0), folds.count) - 1)))


@dataclass(frozen=True, eq=False)
class Validation:
    job: Job
    folds: Folds
    nested_by: CvFigure | None = None
    """The figure that a nested cross-validation selects on."""

    @property
    def rounds(self) -> tuple[int, ...]:
        return (len(self.folds),)

    def cost(self, block: Block) -> Cost:
        fits = 1 + INNER_FOLDS if self.nested_by else 1
        shape = replace(shape_at(self.job.shape, block.size), fits=fits * len(self.folds))
        held_out = int(self.folds.sizes.max())
        seconds, memory = block.cost(shape, held_out)
        scoring = 5e-8 * held_out * len(block) * shape.classes
        return Cost(fits * (seconds + scoring), memory + 100.0 * len(self.folds) * len(block))

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.job.loss, self.job.sample.y[self.folds.labels[0] >= 0])

    def _score(self, block: Block, rows: Index, test: Index, partial: Partial) -> dict[str, Floats]:
        if block.size is not None:
            rows = at_most(rows, block.size, stream(self.job.seed, Purpose.SUBSAMPLE, test[0]))
        sample = self.job.sample
        prediction = block.fitter(sample.features, fixed_training_set(self.job, rows, test))
        z = partial.take_in(prediction, self.job.loss)
        return self._scorer(prediction.values, z, sample.y[test])

    def _inner_score(self, block: Block, rows: Index, position: int) -> Vector:
        """An inner fit that fails rules its grid point out of this fold's selection alone."""
        rng = stream(self.job.seed, Purpose.FOLDS, position, 0)
        inner = inner_folds(self.job.sample, rows, bool(self.job.loss.classes), rng)
        values, troubles = np.empty((len(inner), len(block))), Partial()
        for fold in range(len(inner)):
            training, test = inner.split(fold)
            scores = self._score(block, rows[training], rows[test], troubles)
            values[fold] = scores[self.nested_by or "cv_error"]
        values[:, list(troubles.failures)] = np.nan
        return fold_mean(values, inner.sizes[0])

    def run(self, block: Block, units: range, partial: Partial, tick: Tick) -> None:
        for position in units:
            training, test = self.folds.split(position)
            rows = np.flatnonzero(training)
            scores = self._score(block, rows, test, partial)
            if self.nested_by:
                scores[INNER] = self._inner_score(block, rows, position)
            _keep(partial, np.array([position]), {k: v[None] for k, v in scores.items()})
            tick()

    def read(self, block: Block, partial: Partial, findings: Findings) -> None:
        positions = partial.stacked("fold/position")
        if positions is None:
            return
        figures = figures_for(self.job.loss.classes)
        for name in (*figures, INNER) if self.nested_by else figures:
            findings.folds[name] = np.full((len(self.folds), len(block)), np.nan)
            findings.folds[name][positions] = partial.stacked(f"fold/{name}")
        errors = findings.folds["cv_error"]
        for name in figures:
            findings.figures[name] = fold_mean(findings.folds[name], self.folds.sizes.reshape(-1))
        findings.figures["cv_error"][np.isnan(errors[positions]).any(axis=0)] = np.nan
        findings.figures["cv_se"] = fold_error(errors, self.folds)


class LeaveOneOut(Validation):
    """Every fold from one fit: the residual without row i is eᵢ/(1 − hᵢᵢ)."""

    @staticmethod
    def applies(job: Job, folds: Folds) -> bool:
        sample = job.source.sample()
        return (
            not job.shape.classes
            and not folds.forward
            and np.array_equal(folds.labels, np.arange(len(sample.y))[None])
            and sample.features.is_fixed
            and all(
                point.size is None
                and not point.steps
                and job.estimator.has_loo_shortcut(point.point, job.shape.standardize)
                for point in job.grid.points
            )
        )

    @property
    def rounds(self) -> tuple[int, ...]:
        return (1,)

    def cost(self, block: Block) -> Cost:
        seconds, memory = block.cost(self.job.shape, self.job.shape.rows)
        return Cost(4 * seconds, 3 * memory)

    def run(self, block: Block, units: range, partial: Partial, tick: Tick) -> None:
        errors = self._shortcut(block)
        everyone = np.arange(len(errors))
        for row in np.flatnonzero(np.isnan(errors).any(axis=1)):
            refitted = self._score(block, np.delete(everyone, row), everyone[[row]], partial)
            errors[row] = refitted["cv_error"]
        _keep(partial, everyone, self._scorer.of_errors(errors))
        tick()

    def _shortcut(self, block: Block) -> Matrix:
        """(rows, G) squared residuals, NaN where the row must be refitted."""
        y = self.job.sample.y
        pool = block.fitter.whole_pool(self.job.sample.features, len(y), shared=False)
        errors = np.full((len(y), len(block)), np.nan)
        with contextlib.suppress(ArithmeticError, ValueError):
            for g, fit in enumerate(self.job.estimator.linear_fits(pool, block.fitter.points)):
                slack = 1.0 - fit.prediction.leverage()
                residual = y - fit.prediction.apply(y)[: len(y)]
                errors[:, g] = (residual / np.where(slack > _LEAST_SLACK, slack, np.nan)) ** 2
        return errors


def _keep(partial: Partial, positions: Index, scores: dict[str, Floats]) -> None:
    partial.stacks["fold/position"].append(positions)
    for name, values in scores.items():
        partial.stacks[f"fold/{name}"].append(values)
