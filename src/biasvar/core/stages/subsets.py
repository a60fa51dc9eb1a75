"""What `split` adds to the bootstrap: fits to subsets, which carry its terms to the full size.

A unit is one `split.Cut`. The large fits are tallied at every test point, since they give the
error there. The others serve only as ratios, so they are read at some of the test points.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.core import full_size
from biasvar.core.arrays import Floats, Index, Vector
from biasvar.core.estimators.base import Cost, TrainingSet
from biasvar.core.grid import shape_at
from biasvar.core.job import Block, Job
from biasvar.core.losses import Log, ZeroOne, squared_norm
from biasvar.core.methods import split
from biasvar.core.partial import Findings, Partial
from biasvar.core.stages import jackknife
from biasvar.core.stages.base import Tick
from biasvar.core.stages.one_sample import sample_variances
from biasvar.core.stages.replications import TALLY, read_members
from biasvar.core.stages.tally import Tally
from biasvar.core.terms import Terms, average, pointwise_terms

TWICE = "error_with_twice_the_rows"
CARRIED = "carried_to_full_size"

_REPLICATIONS_PER_PASS = 25
_FEWEST_PASSES = 2
_WATCHED_CELLS = 25_000
_FEWEST_WATCHED = 400
_SIZES = ("large", "medium", "small")
_BY_PASS = "subsets/by pass"
# As shares of the variance: the standard errors of its factor, and of its effect under 0-1 loss.
_FACTOR_DOUBT = 0.08
_VOTE_DOUBT = 0.1
# A rare probability at the floor spreads log-probabilities far more than it raises the log loss,
# and repeated rows make such probabilities. That is no sign that the bootstrap is too high.
_LEAST_LOG_FACTOR = 0.9


def cuts_for(replications: int) -> int:
    """How many cuts go with so many bootstrap replications. They make as many fits."""
    return split.FOLDS * max(replications // _REPLICATIONS_PER_PASS, _FEWEST_PASSES)


@dataclass(frozen=True, eq=False)
class Subsets:
    job: Job
    rounds: tuple[int, ...]

    def _share(self, block: Block) -> float:
        """Of the sample's rows, in a training set of the size that the figures are for."""
        return (block.size or self.job.shape.rows) / self.job.shape.rows

    @property
    def _watched_count(self) -> int:
        cells = len(self.job.grid.points) * self.job.loss.width
        return min(max(_WATCHED_CELLS // cells, _FEWEST_WATCHED), self.job.test_size)

    @cached_property
    def _watched(self) -> Index:
        return jackknife.spread_evenly(self.job.probes.tested, self._watched_count)

    def cost(self, block: Block) -> Cost:
        def of(share: float, test_rows: int) -> Cost:
            rows = max(round(min(share, self._share(block)) * self.job.shape.rows), 1)
            shape = replace(shape_at(self.job.shape, rows), fits=5 * self.rounds[-1])
            return block.cost(shape, test_rows)

        large = of(split.LARGE, self.job.test_size)
        pairs = [of(share, self._watched_count).seconds for share in (split.MEDIUM, split.SMALL)]
        return Cost(large.seconds + 2 * sum(pairs), large.memory_bytes)

    def run(self, block: Block, units: range, partial: Partial, tick: Tick) -> None:
        probes, loss = self.job.probes, self.job.loss
        everywhere = np.arange(probes.tested)
        places = np.full(probes.tested, -1)
        places[self._watched] = np.arange(len(self._watched))
        large = Tally.empty(probes.tested, len(block), loss.width)
        paired = [Tally.empty(len(self._watched), len(block), loss.width) for _ in _SIZES[1:]]
        # Of the large fits' loss and of each pair's ½|difference|²: Σ weight, then Σ weight·value.
        by_pass = np.zeros((jackknife.SLOTS, len(_SIZES), 1 + len(block)))

        for number in units:
            cut = split.cut(self.job.sample, self.job.seed, number, self._share(block))
            tested = cut.probes[cut.probes < probes.tested]
            watched = tested[places[tested] >= 0]
            sums = by_pass[number // split.FOLDS % jackknife.SLOTS]
            if len(tested):
                z = self._fit(block, cut.large, tested)
                large.add(z, tested, probes.target, everywhere)
                _add(sums[0], probes.weights[tested], loss.of(z, probes.target[tested]))
            if len(watched):
                for pair, tally, gaps in zip(
                    (cut.medium, cut.small), paired, sums[1:], strict=True
                ):
                    one, other = (self._fit(block, subset, watched) for subset in pair)
                    tally.add(one, watched, probes.target, places)
                    tally.add(other, watched, probes.target, places)
                    _add(gaps, probes.weights[watched], squared_norm(one - other) / 2)
            tick()

        partial.add(_BY_PASS, by_pass)
        for size, tally in zip(_SIZES, [large, *paired], strict=True):
            partial.sums[f"subsets/{size}"] = tally.sums

    def _fit(self, block: Block, subset: split.Subset, probes: Index) -> Floats:
        """Embedded predictions. Where a subset is too small they are NaN, and the row stands."""
        sample = self.job.sample
        training = TrainingSet(sample.y, subset.counts, sample.probe_rows[probes], subset.seed)
        prediction = block.fitter(sample.features, training)
        z = self.job.loss.embed(prediction.values)
        if prediction.failures:
            z = z.copy()
            z[:, list(prediction.failures)] = np.nan
        return z

    def _tally(self, partial: Partial, name: str, points: Index | slice = slice(None)) -> Tally:
        return Tally(partial.sums[name][points], self.job.loss.width)

    def _terms(self, tally: Tally, points: Index | slice) -> Terms:
        return pointwise_terms(self.job.loss, tally.moments(), self.job.probes, points)

    def readings(self, partial: Partial) -> full_size.Readings | None:
        """None where the experiment stopped before there was enough to read."""
        if _BY_PASS not in partial.sums or TALLY not in partial.sums:
            return None
        watched = self._watched
        resampled, large = (self._tally(partial, n, watched) for n in (TALLY, "subsets/large"))
        medium, small = (self._tally(partial, f"subsets/{size}") for size in _SIZES[1:])
        known = (resampled.sums[:, 0] > 1) & (large.sums[:, 0] > 1)
        if not known.any() or large.sums[:, 0].min() < _FEWEST_PASSES:
            return None
        weights = self.job.probes.weights[watched][known]
        weights = weights / weights.sum()
        _, of_medium, of_small = _over_passes(partial.sums[_BY_PASS])

        def mean(values: Floats) -> Vector:
            return np.asarray(weights @ values[known])

        def overlapping(tally: Tally, disjoint: Vector) -> Vector:
            # Each of the fits at a point is disjoint from one other, and independent of the rest.
            fits = mean(tally.sums[:, 0])
            return np.asarray((mean(tally.spread()) * (fits - 1) - disjoint) / (fits - 2))

        errors = [mean(self._terms(tally, watched)["error"]) for tally in (large, medium)]
        return full_size.Readings(
            bootstrap=mean(resampled.spread()),
            large=mean(large.spread()),
            medium=overlapping(medium, of_medium[0]),
            small=overlapping(small, of_small[0]),
            disjoint_medium=of_medium[0],
            disjoint_small=of_small[0],
            disjoint_doubt=of_medium[1] / of_medium[0],
            error_ratio=errors[0] / errors[1],
        )

    def read(self, block: Block, partial: Partial, findings: Findings) -> None:
        """Replace the bootstrap's terms, which `findings` holds, with those of the full size."""
        readings = self.readings(partial)
        if readings is None:
            return
        share, figures = self._share(block), findings.figures
        terms = self._at_full_size(partial, findings, readings, share)
        findings.points |= terms
        relative = np.nan_to_num(findings.replication_errors["variance"] / figures["variance"])
        figures |= {name: average(values, self.job.probes).mean for name, values in terms.items()}
        error, variance, effect = (figures[n] for n in ("error", "variance", "variance_effect"))

        # For each term: the standard error that replications reduce, and that of the carrying.
        drop = np.nan_to_num(1 - full_size.error_factor(readings, share))
        of_passes = np.nan_to_num(_over_passes(partial.sums[_BY_PASS])[0, 1])
        doubt = _VOTE_DOUBT if isinstance(self.job.loss, ZeroOne) else _FACTOR_DOUBT
        parts = {
            "error": np.array([of_passes, drop * error / 2]),
            "variance": np.array([relative * variance, _FACTOR_DOUBT * variance]),
            "variance_effect": np.array([relative * effect, doubt * variance]),
            "noise": np.zeros((2, len(block))),
        }
        of_rest = np.hypot(parts["error"], parts["variance_effect"])
        of_sample = sample_variances(self.job, terms)
        for name, values in terms.items():
            reducible, carried = parts.get(name, of_rest)
            sampling = average(values, self.job.probes).sampling_variance
            se = np.sqrt(sampling + of_sample.get(name, 0) + reducible**2 + carried**2)
            if name.startswith("variance"):
                # A variance errs by a factor, so the truth can lie further above it than below.
                se *= 1 + np.fmin(se / variance, 1)
            figures[f"{name}_se"] = se
            findings.replication_errors[name] = np.abs(reducible)

        figures[CARRIED] = np.ones(len(block))
        if share == 1:
            figures[TWICE] = error * full_size.doubling_factor(readings, effect / error)
        read_members(self.job, block, findings)

    def _at_full_size(
        self, partial: Partial, findings: Findings, readings: full_size.Readings, share: float
    ) -> Terms:
        """At each probe: the large fits' error and the bootstrap's variance, both rescaled."""
        probes, resampled = self.job.probes, findings.points
        large = self._terms(self._tally(partial, "subsets/large"), slice(probes.tested))
        fitted = np.isfinite(readings.error_ratio)

        def complete(name: str, of_large: Floats | None = None) -> Floats:
            """With few replications some points have no value, and they get the row's."""
            values = resampled[name].copy()
            if of_large is not None:
                values[: probes.tested, fitted] = of_large[:, fitted]
            return np.where(np.isnan(values), findings.figures[name], values)

        error = complete("error", large["error"] * full_size.error_factor(readings, share))
        variance = complete("variance")
        mean = average(variance, probes).mean

        factor = full_size.variance_factor(readings, share)
        if isinstance(self.job.loss, Log):
            factor = np.maximum(factor, _LEAST_LOG_FACTOR)
        if isinstance(self.job.loss, ZeroOne):
            variance *= factor
            effect = variance * self._effect_of_votes(partial, findings)
        else:
            # The variance is a part of the error, so it cannot be more.
            variance *= np.fmin(factor, average(error, probes).mean / mean)
            effect = variance
        rest = error - effect
        terms = {
            "error": error,
            "variance": variance,
            "variance_effect": effect,
            "bias2_plus_noise": rest,
        }
        if "noise" in large:
            noise = complete("noise", large["noise"])
            terms |= {"noise": noise, "bias2": rest - noise}
        return terms

    def _effect_of_votes(self, partial: Partial, findings: Findings) -> Vector:
        """Under 0-1 loss, what a unit of variance adds to the error.

        The vote of fits that share most of their rows leans towards the one sample, so this is
        read from the subsets that share least.
        """
        weights = self.job.probes.weights[self._watched]
        votes = [
            self._terms(self._tally(partial, f"subsets/{s}"), self._watched) for s in _SIZES[1:]
        ]
        effect, variance = (
            sum(weights @ np.nan_to_num(terms[name]) for terms in votes)
            for name in ("variance_effect", "variance")
        )
        resampled = findings.figures["variance_effect"] / findings.figures["variance"]
        return np.asarray(np.nan_to_num(np.where(variance > 0, effect / variance, resampled)))


def _add(sums: Vector, weights: Vector, values: Floats) -> None:
    sums[0] += weights.sum()
    sums[1:] += weights @ values


def _over_passes(by_pass: Floats) -> Floats:
    """(sizes, 2, G): each mean, and its standard error from the spread between passes."""
    used = by_pass[by_pass[:, 1, 0] > 0]
    weights, totals = used[..., :1], used[..., 1:]
    mean = totals.sum(axis=0) / weights.sum(axis=0)
    influence = (totals - weights * mean) / weights.sum(axis=0)
    variance = (influence**2).sum(axis=0) * len(used) / max(len(used) - 1, 1)
    return np.stack([mean, np.sqrt(variance)], axis=1)
