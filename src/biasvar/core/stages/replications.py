"""The decomposition by resampling: a unit is one replication."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.core.arrays import Floats, Index, Vector
from biasvar.core.estimators.base import Cost, Prediction
from biasvar.core.job import Block, Job
from biasvar.core.losses import Log
from biasvar.core.methods.base import Draw, Resampling
from biasvar.core.partial import Findings, Partial
from biasvar.core.stages import curves, jackknife
from biasvar.core.stages.averages import Averages, read_averages
from biasvar.core.stages.base import Tick
from biasvar.core.stages.one_sample import sample_variances
from biasvar.core.stages.tally import Tally
from biasvar.core.terms import Terms, average, pointwise_terms

COUNT = "replications"
TALLY = "tally"
_SCOPE = "replication"
# One replication's share of a figure spreads by more than this many times the figure. A single
# χ² degree of freedom, the lightest case that occurs, gives √2.
_HEAVY_TAIL = 2.2
# Under a bounded loss a wide spread only means that fits seldom differ. That matters until enough
# have differed to bring the relative standard error down to this.
_FEW_EVENTS = 0.25


@dataclass(frozen=True, eq=False)
class Replications:
    job: Job
    method: Resampling
    rounds: tuple[int, ...]

    def cost(self, block: Block) -> Cost:
        seconds, memory = self.method.cost(block, self.rounds[-1])
        cells = self.job.test_size * len(block) * (1 + self.job.loss.width)
        return Cost(seconds, memory + 64.0 * cells)

    @cached_property
    def _watched(self) -> Index:
        cells = len(self.job.grid.points) * self.job.loss.width
        return jackknife.watched_points(self.job.probes.tested, cells)

    def run(self, block: Block, units: range, partial: Partial, tick: Tick) -> None:
        probes, loss = self.job.probes, self.job.loss
        everywhere = np.arange(len(probes.target))
        watched = np.full(len(everywhere), -1)
        watched[self._watched] = np.arange(len(self._watched))
        total = Tally.empty(len(everywhere), len(block), loss.width)
        slots: dict[int, Tally] = {}
        sizes = np.zeros(jackknife.SLOTS)
        averages = Averages(partial, _SCOPE)

        for replication in units:
            slot = jackknife.slot_of(replication, self.rounds)
            if slot not in slots:
                slots[slot] = Tally.empty(len(self._watched), len(block), loss.width)
            sizes[slot] += 1
            for draw in self.method.draws(replication, block.size):
                prediction = block.fitter(draw.features, draw.training, draw.reused)
                z = partial.take_in(prediction, loss)
                at_probes = z[len(z) - len(draw.probes) :]
                total.add(at_probes, draw.probes, probes.target, everywhere)
                slots[slot].add(at_probes, draw.probes, probes.target, watched)
                self._average(draw, prediction, z, averages)
                if probes.has_curve and replication < curves.SHOWN_FITS:
                    curves.keep_fit(partial, loss.shown(z[probes.tested - len(everywhere) :]))
                    if replication == 0:
                        curves.keep_sample(partial, self.job, draw)
            tick()

        averages.flush()
        partial.add(COUNT, sizes)
        partial.sums[TALLY] = total.sums
        partial.sums |= {f"slot/{slot}": tally.sums for slot, tally in slots.items()}

    def _average(self, draw: Draw, prediction: Prediction, z: Floats, averages: Averages) -> None:
        loss, probes = self.job.loss, self.job.probes
        if scored := len(z) - len(draw.probes):
            target = loss.target(draw.training.y[draw.training.test[:scored]])
            averages.add_figure("train_error", loss.of(z[:scored], target).mean(axis=0))
        if prediction.member_spread is not None:
            weights = probes.weights[draw.probes[draw.probes < probes.tested]]
            spread = prediction.member_spread[scored : scored + len(weights)]
            averages.add_figure("member_spread", weights @ spread / weights.sum())
        averages.add_fit(prediction)

    def _terms(self, sums: Floats, points: Index | slice) -> Terms:
        moments = Tally(sums, self.job.loss.width).moments()
        return pointwise_terms(self.job.loss, moments, self.job.probes, points)

    def read(self, block: Block, partial: Partial, findings: Findings) -> None:
        if COUNT not in partial.sums:
            return
        loss, probes = self.job.loss, self.job.probes
        whole_fit_df = findings.figures.get("df")
        read_averages(partial, _SCOPE, findings)
        if whole_fit_df is not None:
            findings.figures["df"] = whole_fit_df
        curves.read_curves(block, partial, findings)

        moments = Tally(partial.sums[TALLY], loss.width).moments()
        if np.isnan(moments.fits[: probes.tested]).all():
            return
        terms = pointwise_terms(loss, moments, probes, slice(None))
        findings.points = terms | {"mean": loss.shown(moments.offset + probes.target[:, None, :])}
        sizes = partial.sums[COUNT]
        used = np.flatnonzero(sizes)
        variances = jackknife.replication_variances(
            lambda sums: self._terms(sums, self._watched),
            np.array([partial.sums[f"slot/{slot}"] for slot in used]),
            sizes[used],
            probes.weights,
            self._watched,
        )
        # Where the fits stray only across their bias, as in least squares, the error of bias² is
        # all of second order. It is then this large, and the jackknife often finds less.
        least = sum(variances["variance_effect"]) / sizes.sum()
        for name in {"bias2", "bias2_plus_noise"} & set(variances):
            between, within = variances[name]
            variances[name] = variances[name]._replace(between=np.maximum(between, least - within))
        of_sample = sample_variances(self.job, terms) if self.method.reuses_rows else {}
        for name, values in terms.items():
            mean, sampling = average(values, probes)
            between, within = variances[name]
            findings.figures[name] = mean
            total = between + np.maximum(sampling, within) + of_sample.get(name, 0.0)
            findings.figures[f"{name}_se"] = np.sqrt(total)
            findings.replication_errors[name] = np.sqrt(between + within)
        self._flag_heavy_tails(findings, sizes.sum())
        read_members(self.job, block, findings)

    def _flag_heavy_tails(self, findings: Findings, replications: float) -> None:
        variance, loss = findings.figures["variance"], self.job.loss
        most = _HEAVY_TAIL / np.sqrt(replications)
        if loss.classes and not isinstance(loss, Log):
            most = max(most, _FEW_EVENTS)
        is_wide = findings.replication_errors["variance"] > most * variance
        matters = variance > 1e-9 * findings.figures["error"]
        findings.figures["heavy_tailed"] = matters & is_wide


def read_members(job: Job, block: Block, findings: Findings) -> None:
    """v and ρ, from variance = ρv + (1 − ρ)v/B and the spread between members, (1 − ρ)v."""
    spread: Vector | None = findings.figures.get("member_spread")
    if spread is None or not job.loss.is_squared:
        return
    # `member_spread` counts both of two classes, and the loss counts one.
    spread = spread / 2 if job.loss.classes == 2 else spread
    members = np.array([job.estimator.members(p) for p in block.fitter.points], float)
    variance = findings.figures["variance"]
    shared = variance - spread / members
    findings.figures["member_variance"] = np.where(members == 1, variance, shared + spread)
    findings.figures["member_correlation"] = shared / (shared + spread)
