"""The decomposition in closed form, for a fit that is linear in y on a fixed design."""

from dataclasses import dataclass

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.data.synthetic import Synthetic
from biasvar.core.errors import first_line
from biasvar.core.estimators.base import Cost, LinearFit
from biasvar.core.grid import shape_at
from biasvar.core.job import Block, Job
from biasvar.core.methods.simulate import Simulation
from biasvar.core.partial import Findings, Partial
from biasvar.core.stages import curves
from biasvar.core.stages.base import Tick
from biasvar.core.streams import Purpose, stream
from biasvar.core.terms import average, known_terms


@dataclass(frozen=True, eq=False)
class Exact:
    job: Job
    world: Synthetic
    rounds = (1,)

    def cost(self, block: Block) -> Cost:
        shape = shape_at(self.job.shape, block.size)
        seconds, memory = block.cost(shape, shape.rows + self.job.test_size)
        return Cost(4 * seconds + 1e-3 * len(block), 2 * memory)

    def run(self, block: Block, units: range, partial: Partial, tick: Tick) -> None:
        probes, simulation = self.job.probes, Simulation(self.job, self.world)
        x, features = simulation.design(stream(self.job.seed, Purpose.DESIGN), block.size)
        f, sd = self.world.moments(x)
        shown = range(curves.SHOWN_FITS if probes.has_curve else 0)
        draws = [draw for r in shown for draw in simulation.draws(r, block.size)]
        fits = np.zeros((len(draws), len(probes.target) - probes.tested, len(block)))

        pool = block.fitter.whole_pool(features, len(x), shared=False)
        found: dict[str, Matrix] = {}
        done = 0
        try:
            for fit in self.job.estimator.linear_fits(pool, block.fitter.points):
                for name, values in _expectations(fit, f, sd**2).items():
                    shape = (*np.shape(values), len(block))
                    if name not in found:
                        found[name] = np.full(shape, np.nan)
                    found[name][..., done] = values
                for r, draw in enumerate(draws):
                    fits[r, :, done] = fit.prediction.apply(draw.training.y)[-fits.shape[1] :]
                done += 1
        except (ArithmeticError, ValueError) as error:
            partial.failures |= dict.fromkeys(range(done, len(block)), first_line(error))
        partial.sums |= {f"exact/{name}": values for name, values in found.items()}
        for along_curve in fits:
            curves.keep_fit(partial, along_curve)
        if draws:
            curves.keep_sample(partial, self.job, draws[0])
        tick()

    def read(self, block: Block, partial: Partial, findings: Findings) -> None:
        probes, found = self.job.probes, partial.under("exact/")
        if not found or probes.noise is None:
            return
        mean, variance = found.pop("mean"), found.pop("variance")
        terms = known_terms((mean - probes.target) ** 2, variance, variance, probes.noise)
        findings.points = terms | {"mean": mean}
        for name, values in terms.items():
            findings.figures[name], sampling = average(values, probes)
            findings.figures[f"{name}_se"] = np.sqrt(sampling)
        findings.figures["train_error_se"] = np.zeros(len(block))
        findings.coefficients = partial.under("exact/coefficient/")
        findings.figures |= {name: v for name, v in found.items() if "/" not in name}
        curves.read_curves(block, partial, findings)


def _expectations(fit: LinearFit, f: Vector, noise: Vector) -> dict[str, Vector | float]:
    """With f̂ = S y: E f̂ = S f, and Var f̂ = S² σ²."""
    n = len(f)
    mean, variance = fit.prediction.apply(f), fit.prediction.variance(noise)
    leverage = fit.prediction.leverage()
    # yᵢ − f̂ᵢ has mean fᵢ − mᵢ, and yᵢ shares Sᵢᵢσᵢ² with its own fit.
    residual = (f - mean[:n]) ** 2 + noise - 2 * leverage * noise + variance[:n]
    found: dict[str, Vector | float] = {
        "mean": mean[n:],
        "variance": variance[n:],
        "train_error": max(float(residual.mean()), 0.0),
        "df": float(leverage.sum()),
    }
    if fit.coefficients is not None:
        centre, spread = fit.coefficients.apply(f), fit.coefficients.variance(noise)
        selected = (centre != 0) | (spread > 0)
        found |= {"coef_norm2": float(centre @ centre + spread.sum()), "nonzero": selected.sum()}
        summaries = np.column_stack([centre, np.sqrt(spread), selected])
        found |= {f"coefficient/{t}": s for t, s in zip(fit.terms, summaries, strict=True)}
    return found
