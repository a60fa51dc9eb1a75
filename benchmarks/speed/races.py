"""Times biasvar beside its peers, and checks that they give the same answers."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import biasvar
from benchmarks.speed.data import frames
from benchmarks.speed.peers import MOST_PAIRED, Timing, run_mlxtend
from benchmarks.speed.report import duration, marked, print_row, speed_up, start_table
from biasvar.client.local import LocalLimits, file_tables
from biasvar.core.estimators.base import Prediction
from biasvar.core.partial import Partial
from biasvar.core.plan import make_plan
from biasvar.core.reading import ReadOptions
from biasvar.core.spec_parsing import parse_spec
from biasvar.core.stages.subsets import Subsets

_FEWEST_REPLICATIONS = 4
# A case is also run at its default replications if that is estimated at less than this.
_AFFORDABLE_SECONDS = 12
# Between figures from thousands of replications that were drawn apart, as a share of the error.
_UNPAIRED_TOLERANCE = 0.03
_COMPARED = ("error", "variance", "cv_error")


class DisagreementError(Exception):
    pass


def difference(ours, theirs):
    """The widest gap between two sets of figures, as a share of the grid point's error."""
    error = ours["cv_error"] if "cv_error" in theirs else ours["error"]
    return max(np.max(np.abs(ours[n] - theirs[n]) / error) for n in _COMPARED if n in theirs)


def check_agreement(case, replications, ours, theirs):
    """The difference, or `DisagreementError` if it is more than the case allows."""
    fits = 10 * replications if case.method == "cv" else replications
    if case.method == "split":  # the expert makes its fits, but does not carry them to full size
        theirs, fits = {"cv_error": theirs["cv_error"]}, 10
    tolerance = case.tolerance.least + case.tolerance.of_one_fit / np.sqrt(fits)
    if "error" in theirs and replications > MOST_PAIRED:
        tolerance += _UNPAIRED_TOLERANCE
    if not (found := difference(ours, theirs)) <= tolerance:
        raise DisagreementError(f"{_name(case)} is {found:.2g} of its error from the expert")
    return found


def _check_mlxtend(case, scaled, ours, error_sd):
    """mlxtend draws a few training sets of its own, so its error has a wide margin."""
    errors, spread = ours["error"][scaled.points], error_sd[scaled.points] / np.sqrt(scaled.rounds)
    if not (np.abs(scaled.errors - errors) <= 0.1 * errors + 5 * spread).all():
        raise DisagreementError(f"{_name(case)} has errors {errors}, and mlxtend {scaled.errors}")


def _name(case):
    return f"{case.estimator} on {case.data} ({case.pipeline})"


def _figures(rows):
    return {name: np.array([row[name] for row in rows], dtype=float) for name in _COMPARED}


def _subsets_of(plan):
    """The training rows and the test rows of each fit that `split` adds to the bootstrap."""
    found, block = [], plan.blocks[0]

    def record(_, training):
        found.append((np.flatnonzero(training.counts), training.test))
        size, classes = (len(training.test), len(block)), plan.job.shape.classes
        return Prediction(np.ones((*size, classes) if classes else size))

    for stage in plan.stages:
        if isinstance(stage, Subsets):
            stage.run(
                replace(block, fitter=record), range(stage.rounds[-1]), Partial(), lambda: None
            )
    return found


class Races:
    def __init__(self, caller, expert, folder, cores):
        self._caller, self._expert, self._folder, self._cores = caller, expert, Path(folder), cores
        self._tables = file_tables(self._folder, ReadOptions())
        self._ids, self._files = cache(self._upload), cache(self._write)
        self._usual_jobs = []

    def _upload(self, data):
        return [self._caller.upload(frame) for frame in frames(data)]

    def _write(self, data):
        names = [f"{data.size} {data.kind} {part}.parquet" for part in ("train", "test")]
        for name, frame in zip(names, frames(data), strict=True):
            frame.to_parquet(self._folder / name, index=False)
        return names

    def _warm_up(self, case):
        spec = case.spec(*self._ids(case.data), 2)
        spec["data"]["max_rows"] = 300
        self._caller.warm_up(spec | {"max_test_points": 100}, self._cores)
        self._expert.warm_up(case)

    def _plan(self, case, replications):
        spec = parse_spec(case.spec(*self._files(case.data), replications))
        return make_plan(spec, self._tables, LocalLimits())

    def _by_expert(self, case, replications):
        if not case.cross_validates:
            return self._expert.run(case, replications)
        plan = self._plan(case, replications)
        return self._expert.run(case, replications, plan.folds, _subsets_of(plan))

    def _raise_replications(self, case, seconds=1.0):
        """The first count, by doubling, on which the expert takes `seconds`, and its timing."""
        replications, most = (1, 1000) if case.method == "cv" else (_FEWEST_REPLICATIONS, np.inf)
        while (timing := self._by_expert(case, replications)).seconds < seconds:
            if replications == most:
                break
            replications = min(2 * replications, most)
        return replications, timing

    def _over_http(self, case, replications):
        seconds, results = self._caller.run(case.spec(*self._ids(case.data), replications))
        return Timing(seconds, _figures(results["rows"]))

    def _by_decompose(self, case, replications, **options):
        train, test = frames(case.data)
        arguments = [case.estimator, train.drop(columns="y"), train["y"], case.grid]
        options |= {"X_test": test.drop(columns="y"), "y_test": test["y"], "params": case.params}
        options |= case.options(replications) | {"standardize": case.standardize}
        started = time.perf_counter()
        results = biasvar.decompose(*arguments, **options)
        return Timing(time.perf_counter() - started, _figures(list(map(dict, results.rows))))

    def _by_command(self, case, replications):
        path = self._folder / "spec.json"
        path.write_text(json.dumps(case.spec(*self._files(case.data), replications)))
        started, command = time.perf_counter(), [sys.executable, "-m", "biasvar", "run", "--json"]
        output = subprocess.run([*command, path], stdout=subprocess.PIPE, check=True).stdout
        return Timing(time.perf_counter() - started, _figures(json.loads(output)["rows"]))

    def _race(self, case, seconds=1.0):
        """The replications, the expert's timing, ours over HTTP, and how far the answers differ."""
        self._warm_up(case)
        replications, expert = self._raise_replications(case, seconds)
        ours = self._over_http(case, replications)
        gap = check_agreement(case, replications, ours.figures, expert.figures)
        if case.pipeline in ("bootstrap", "every default") and case.model:
            self._run_as_usual(case, replications, expert)
        return replications, expert, ours, f"{gap:.0e}"

    def _run_as_usual(self, case, raised, expert):
        """At the default replications. An `expert` that took a second over fewer is scaled."""
        plan = self._plan(case, None)
        usual = plan.spec.replications
        if usual < raised:
            ours, expert = self._over_http(case, usual), self._by_expert(case, usual)
            check_agreement(case, usual, ours.figures, expert.figures)
            self._usual_jobs.append((case, usual, ours.seconds, expert.seconds, ""))
        elif plan.seconds < _AFFORDABLE_SECONDS and not case.cross_validates:
            seconds = self._over_http(case, usual).seconds, expert.seconds * usual / raised
            self._usual_jobs.append((case, usual, *seconds, " (scaled)"))

    def families(self, cases):
        start_table(
            "Families",
            *("estimator", "data", "replications", "mlxtend", "expert", "HTTP", "over mlxtend"),
            *("over the expert", "`decompose`", "`biasvar run`", "answers differ by"),
        )
        for case in cases:
            replications, expert, ours, gap = self._race(case)
            scaled = run_mlxtend(case, replications, expert.seconds / replications)
            _check_mlxtend(case, scaled, ours.figures, expert.figures["error_sd"])
            self._by_decompose(case, 2, max_rows=300, max_test_points=100)
            others = [self._by_decompose(case, replications), self._by_command(case, replications)]
            for other in others:
                check_agreement(case, replications, other.figures, expert.figures)
            print_row(
                *(case.estimator, case.data, f"{replications:,}"),
                *(duration(timing.seconds) for timing in (scaled, expert, ours)),
                speed_up(scaled.seconds / ours.seconds, case.targets[0]),
                speed_up(expert.seconds / ours.seconds, case.targets[1]),
                *(f"{duration(t.seconds)} ({expert.seconds / t.seconds:.1f}×)" for t in others),
                gap,
            )

    def defaults(self, cases):
        start_table(
            "Defaults",
            *("pipeline", "estimator", "data", "replications", "expert", "HTTP"),
            *("over the expert (2× aimed for, 1× required)", "answers differ by"),
            labels=2,
        )
        for case in cases:
            replications, expert, ours, gap = self._race(case)
            print_row(
                *(case.pipeline, case.estimator, case.data, f"{replications:,}"),
                *(duration(expert.seconds), duration(ours.seconds)),
                *(speed_up(expert.seconds / ours.seconds, 1), gap),
            )

    def adapter(self, cases):
        headings = "data", "replications", "the fits alone", "HTTP", "added (under 10%)"
        start_table("The `sklearn.<ClassName>` adapter", "estimator", *headings)
        for case in cases:
            replications, fits, ours, _ = self._race(case, seconds=4.0)
            added = ours.seconds / fits.seconds - 1
            print_row(
                *(case.estimator, case.data, f"{replications:,}"),
                *(duration(fits.seconds), duration(ours.seconds)),
                marked(f"{added:+.0%}", added < 0.1),
            )

    def print_usual_jobs(self):
        if self._usual_jobs:
            start_table(
                "At the default replications",
                *("pipeline", "estimator", "data", "replications", "expert", "HTTP"),
                "added, or over the expert",
                labels=2,
            )
        for case, replications, ours, expert, note in self._usual_jobs:
            print_row(
                *(case.pipeline, case.estimator, case.data, replications),
                *(duration(expert) + note, duration(ours)),
                f"{1000 * (ours - expert):+.0f} ms" if expert < 1 else f"{expert / ours:.1f}×",
            )
