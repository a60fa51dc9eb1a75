"""Runs a sensible set of families on one dataset, within a budget of time, and compares them."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

from biasvar.client.local import LocalLimits, compute, usable_cores
from biasvar.client.results import Results
from biasvar.core.comparison import compare
from biasvar.core.data.dataset import Tables
from biasvar.core.errors import RunError, SpecError
from biasvar.core.plan import Plan, make_plan
from biasvar.core.results import Comparison, Contender
from biasvar.core.spec_parsing import parse_spec
from biasvar.figures.text import duration, setting

BUDGET_SECONDS = 270

# The cheap families come first, and leave the time that they do not need to the others.
_FOR_NUMBERS = ("ridge", "lasso", "tree", "gradient_boosting", "random_forest", "knn")
_FOR_CLASSES = ("logistic", "tree", "gradient_boosting", "random_forest", "knn")

# Plans' estimates are rough, and a family that overruns the budget is lost. So they are scaled by
# how long the families so far really took, starting as if 20 estimated seconds had taken 30.
_PRIOR_ESTIMATED, _PRIOR_TAKEN = 20.0, 30.0
_LARGE_ROWS = 50_000
_FOLDS_IF_LARGE = 5
# The ranking rests on cross-validation alone, so few replications cost it nothing.
_MOST_REPLICATIONS = 50
_FEWER_REPLICATIONS = (20, 8)

# A fraction of the default settings' cost, and little worse on data large enough to need them.
_LEAN: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "gradient_boosting": (
        {"learning_rate": 0.3, "max_depth": 4, "max_features": 0.3, "subsample": 0.3},
        {"n_estimators": [5, 10, 20, 40, 60, 80]},
    ),
    "random_forest": (
        {"n_estimators": 20, "max_features": 0.3, "max_samples": 0.25},
        {"max_depth": [4, 8, 12, 16, 20]},
    ),
}


class Survey(Comparison):
    """A comparison of families, with the results of each under its name."""

    partial: bool
    results: dict[str, Results]


class Surveyor:
    """Runs a spec that names no estimator once for each family, on the same folds and loss."""

    def __init__(
        self, document: Mapping[str, Any], tables: Tables, cores: int | None, budget: float
    ) -> None:
        self._deadline = time.monotonic() + budget
        self._document, self._tables, self._cores = dict(document), tables, cores
        self._contenders: dict[str, Contender] = {}
        self._results: dict[str, Results] = {}
        self._notes: list[str] = []
        self._replications: int | None = None
        self._estimated, self._taken = _PRIOR_ESTIMATED, _PRIOR_TAKEN

    def run(self) -> Survey:
        """After Ctrl-C, the survey is of the families that were finished."""
        families = self._settle_task()
        partial = False
        try:
            for position, family in enumerate(families):
                self._run_family(family, len(families) - position)
        except KeyboardInterrupt:
            if not self._contenders:
                raise
            partial = True
            self._notes.append(f"Interrupted before {', '.join(families[position:])} finished.")
        if not self._contenders:
            raise RunError(" ".join(["no family gave results.", *self._notes]))
        comparison = compare(self._contenders)
        fields = dict(comparison) | {"notes": self._notes + comparison.notes}
        return Survey(**fields, partial=partial, results=self._results)

    def _settle_task(self) -> tuple[str, ...]:
        """Check the spec with a model that takes any data, and fix what the families share."""
        plan = self._plan("constant")
        self._document["loss"] = plan.loss
        self._replications = plan.spec.replications
        if self._replications and "replications" not in self._document:
            self._replications = min(self._replications, _MOST_REPLICATIONS)
        if plan.job.shape.rows > _LARGE_ROWS:
            self._document.setdefault("cv", {"folds": _FOLDS_IF_LARGE})
        return _FOR_CLASSES if plan.job.shape.classes else _FOR_NUMBERS

    def _run_family(self, family: str, families_left: int) -> None:
        try:
            plan, saving = self._affordable_plan(family, families_left)
            start = time.monotonic()
            # With nothing to show yet, it is better to be late.
            run = compute(plan, self._cores, deadline=self._deadline if self._results else math.inf)
        except (SpecError, RunError) as error:
            self._notes.append(f"{family} is left out: {error}.")
            return
        except TimeoutError:
            self._notes.append(f"{family} is left out: it ran out of time; raise --budget.")
            return
        if run.outcome.results.partial:
            raise KeyboardInterrupt
        self._estimated += self._estimate(plan)
        self._taken += time.monotonic() - start
        if saving:
            self._notes.append(f"To keep to the budget, {family} ran with {saving}.")
        if run.outcome.contender:
            self._contenders[family], self._results[family] = run.outcome.contender, run.results()

    def _affordable_plan(self, family: str, families_left: int) -> tuple[Plan, str]:
        """The fullest plan that fits this family's share of the time left, or else the leanest."""
        left = self._deadline - time.monotonic()
        for plan, saving in self._plans(family):
            seconds = self._estimate(plan) * self._taken / self._estimated
            if seconds <= left / families_left:
                return plan, saving
        # Better one family at its leanest than none, so it may take from those that follow.
        if seconds > left * (0.5 if families_left > 1 else 1) and self._results:
            raise RunError(f"it would take {duration(seconds)}; raise --budget")
        return plan, saving

    def _estimate(self, plan: Plan) -> float:
        return plan.seconds / usable_cores(plan, self._cores)

    def _plans(self, family: str) -> Iterator[tuple[Plan, str]]:
        """Ever cheaper plans, each with what it gives up."""
        plan = self._plan(family, replications=self._replications)
        yield plan, ""
        for count in _FEWER_REPLICATIONS:
            if "replications" not in self._document and count < (plan.spec.replications or 0):
                plan = self._plan(family, replications=count)
                yield plan, f"{count} replications"
        if family in _LEAN:
            params, grid = _LEAN[family]
            fewest = plan.spec.replications
            saving = setting(params) + (f" and {fewest} replications" if fewest else "")
            yield self._plan(family, params, grid=grid, replications=fewest), saving

    def _plan(self, family: str, params: dict[str, Any] | None = None, **changes: Any) -> Plan:
        estimator = {"name": family, "params": params or {}}
        spec = parse_spec(self._document | {"estimator": estimator} | changes)
        return make_plan(spec, self._tables, LocalLimits.from_environment())
