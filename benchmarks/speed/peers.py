"""Runs the two peers on a case: the expert's fits on every core, and mlxtend's loop."""

import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
import sklearn
from mlxtend.evaluate import bias_variance_decomp
from threadpoolctl import threadpool_limits

from benchmarks.speed.data import arrays
from benchmarks.speed.expert import Training

# Up to this many replications the expert draws the very training sets that biasvar does. Past it,
# seeding each replication would be a cost that no expert would pay.
MOST_PAIRED = 1024
_MLXTEND_SECONDS = 0.6


class Timing(NamedTuple):
    seconds: float
    figures: dict[str, np.ndarray]
    """By the names of a result row's fields, each with a value for every grid point."""


@dataclass
class _Sums:
    """Of prediction − y at each test row. On held-out rows only the squares' total is needed."""

    fits: np.ndarray
    offsets: np.ndarray
    squares: np.ndarray
    errors: list
    """Of each replication, on held-out rows."""

    @classmethod
    def empty(cls, rows, points):
        return cls(np.zeros(rows), np.zeros((rows, points)), np.zeros((rows, points)), [])

    def add(self, offsets, rows):
        if rows is None:
            self.offsets += offsets
            self.errors.append(np.einsum("ij,ij->j", offsets, offsets))
        else:
            self.fits[rows] += 1
            self.offsets[rows] += offsets
            self.squares[rows] += offsets * offsets

    def __add__(self, other):
        return _Sums(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    def terms(self):
        if self.errors:
            fits, errors = len(self.errors), np.array(self.errors) / len(self.offsets)
            error, bias2 = errors.mean(axis=0), np.mean((self.offsets / fits) ** 2, axis=0)
            variance = (error - bias2) * fits / (fits - 1)
            return {"error": error, "variance": variance, "error_sd": errors.std(axis=0, ddof=1)}
        tested = self.fits > 1
        fits = self.fits[tested, None]
        error, bias2 = self.squares[tested] / fits, (self.offsets[tested] / fits) ** 2
        variance = (error - bias2) * fits / (fits - 1)
        return {"error": error.mean(axis=0), "variance": variance.mean(axis=0)}


def _offsets(case, rows, counts, tested, seed=0):
    """Prediction − y at the `tested` training rows, or if that is None at the held-out ones."""
    x, y, x_test, y_test = arrays(case.data)
    if tested is not None:
        x_test, y_test = x.take(tested, axis=0), y[tested]
    x = x.take(rows, axis=0)
    if case.data.kind == "mixed":
        gaps = np.isnan(x)
        x[gaps] = 0.0
        means = counts @ x / (counts.sum() - counts @ gaps)
        np.copyto(x, means, where=gaps)
        x_test = np.where(np.isnan(x_test), means, x_test)
    training = Training(x, y[rows], counts, x_test, case.standardize, seed)
    offsets = case.expert(training, case.values, **case.params)
    offsets -= y_test[:, None]
    return offsets


def tally_bootstrap(case, numbers, is_paired):
    _, y, _, y_test = arrays(case.data)
    sums = _Sums.empty(len(y_test if case.held_out else y), len(case.values))
    rng = np.random.default_rng(numbers.start)
    for number in numbers:
        if is_paired:
            rng = np.random.default_rng(np.random.SeedSequence(0, spawn_key=(0, number)))
        counts = np.bincount(rng.integers(len(y), size=len(y)), minlength=len(y))
        rows = np.flatnonzero(counts > 0)
        tested = None if case.held_out else np.flatnonzero(counts == 0)
        seed = rng.bit_generator.random_raw() >> 32
        sums.add(_offsets(case, rows, counts[rows], tested, seed), tested)
    return sums


def _cross_validate(case, labels, count, positions):
    squares = np.zeros(len(case.values))
    for position in positions:
        is_held_out = labels[position // count] == position % count
        rows = np.flatnonzero(~is_held_out)
        offsets = _offsets(case, rows, np.ones_like(rows), np.flatnonzero(is_held_out))
        squares += np.einsum("ij,ij->j", offsets, offsets)
    return squares


def _fit_subsets(case, subsets):
    for rows, tested in subsets:
        offsets = _offsets(case, rows, np.ones_like(rows), tested)
        np.einsum("ij,ij->j", offsets, offsets)


def _start_worker():
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)


class Expert:
    """A process on each core, which keeps its data and its imports from one case to the next."""

    def __init__(self, cores):
        self._cores = cores
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(cores, context, _start_worker)

    def close(self):
        self._pool.shutdown()

    def _shares(self, count):
        return [range(core, count, self._cores) for core in range(min(self._cores, count))]

    def warm_up(self, case):
        list(self._pool.map(_load, repeat(case.data, 8 * self._cores)))

    def run(self, case, replications, folds=None, subsets=()):
        """`folds` and the `subsets` of the method `split` are given, and not drawn on the clock."""
        started, submit, figures = time.perf_counter(), self._pool.submit, {}
        is_paired = replications <= MOST_PAIRED
        shares = self._shares(0 if case.method == "cv" else replications)
        tallies = [submit(tally_bootstrap, case, share, is_paired) for share in shares]
        cuts = [
            submit(_fit_subsets, case, subsets[s.start :: s.step])
            for s in self._shares(len(subsets))
        ]
        if folds is not None:
            labels = folds.labels.astype(np.int8)
            shares = self._shares(len(folds))
            squares = [submit(_cross_validate, case, labels, folds.count, s) for s in shares]
            figures["cv_error"] = sum(part.result() for part in squares) / labels.size
        if tallies:
            first, *others = (part.result() for part in tallies)
            figures |= sum(others, first).terms()
        for part in cuts:
            part.result()
        return Timing(time.perf_counter() - started, figures)


def _load(data):
    arrays(data)
    time.sleep(0.01)  # so that one worker does not take every turn


class Scaled(NamedTuple):
    """mlxtend's time for a whole case, from `rounds` replications at some `points` of the grid."""

    seconds: float
    points: list[int]
    rounds: int
    errors: np.ndarray


def run_mlxtend(case, replications, expert_seconds):
    """`expert_seconds` is the expert's time for one replication, a guide to what is affordable."""
    count = 1 if expert_seconds > 1 else min(len(case.values), 5)
    points = [(2 * part + 1) * len(case.values) // (2 * count) for part in range(count)]
    rounds = 1
    while True:
        models = [case.model(**{case.axis: case.grid[case.axis][g]}, **case.params) for g in points]
        started = time.perf_counter()
        errors = [
            bias_variance_decomp(model, *arrays(case.data), "mse", rounds, random_seed=0)[0]
            for model in models
        ]
        seconds = time.perf_counter() - started
        if seconds > _MLXTEND_SECONDS / 2 or rounds == replications:
            break
        rounds = min(round(rounds * _MLXTEND_SECONDS / seconds), replications)
    # An ensemble's time follows its size. Elsewhere the points are spread evenly over the grid.
    weights = case.values if case.axis == "n_estimators" else np.ones(len(case.values))
    scale = replications / rounds * weights.sum() / weights[points].sum()
    return Scaled(seconds * scale, points, rounds, np.array(errors))
