"""Which method runs: what `auto` picks, and why another does not apply."""

from biasvar.core.data.source import World
from biasvar.core.errors import SpecError
from biasvar.core.job import Job
from biasvar.core.methods.base import Resampling
from biasvar.core.methods.bootstrap import Bootstrap
from biasvar.core.methods.simulate import Simulation
from biasvar.core.spec import MethodName

_FEWEST_UNITS = 3
# `split` fits to a fifth of the rows, and of the groups.
_FEWEST_SPLIT_ROWS, _FEWEST_SPLIT_UNITS = 40, 10


def choose_method(asked: str, job: Job) -> tuple[MethodName, list[str]]:
    """The method, and notes on the choice."""
    against_resampling = _against_resampling(job)
    obstacles: dict[MethodName, str | None] = {
        "exact": _against_exact(job),
        "simulate": _against_simulate(job),
        "split": against_resampling,
        "bootstrap": against_resampling,
        "cv": "`normal` data has no rows to hold out" if job.estimator.estimand else None,
    }
    for method, obstacle in obstacles.items():
        if asked in ("auto", method) and obstacle is None:
            shortage = _shortage_for_split(job) if method == "split" else None
            return (method, []) if shortage is None else ("bootstrap", [shortage])
        if asked == method:
            raise SpecError.at("/method", f"`{method}` does not apply: {obstacle}")
    raise SpecError.at("/method", "no method applies")


def resampling(method: MethodName, job: Job) -> Resampling:
    if method == "simulate" and isinstance(job.source, World):
        return Simulation(job, job.source)
    return Bootstrap(job)


def _against_simulate(job: Job) -> str | None:
    if isinstance(job.source, World):
        return None
    return "it needs a known truth, and a dataset has none; use `split` or `bootstrap`"


def _against_exact(job: Job) -> str | None:
    if not isinstance(job.source, World):
        return _against_simulate(job)
    if job.shape.classes:
        return "it needs squared loss; use `simulate`"
    if not all(job.estimator.is_linear(point.point) for point in job.grid.points):
        return f"this fit of {job.estimator.name} is not linear in y; use `simulate`"
    if job.grid.points[0].steps:
        return "`steps` may not be linear in y; use `simulate`"
    if not job.source.is_fixed:
        return "it needs a fixed design; set `data.design` to `fixed`, or use `simulate`"
    return None


def _against_resampling(job: Job) -> str | None:
    if job.estimator.estimand:
        return "`normal` data has no rows to resample; use `simulate`"
    if not isinstance(job.source, World) and job.source.sample().unit_count < _FEWEST_UNITS:
        return f"resampling needs {_FEWEST_UNITS} groups or more; use `cv`"
    return None


def _shortage_for_split(job: Job) -> str | None:
    rows = job.shape.rows
    units = rows if isinstance(job.source, World) else job.source.sample().unit_count
    if rows < _FEWEST_SPLIT_ROWS:
        shortage = f"{_FEWEST_SPLIT_ROWS} training rows, and there are {rows}"
    elif units < _FEWEST_SPLIT_UNITS:
        shortage = f"{_FEWEST_SPLIT_UNITS} groups, and there are {units}"
    else:
        return None
    return (
        f"`split` needs {shortage}, so the bootstrap is used. Its `error` is that of a fit to"
        " about 63% of the rows, and its `variance` is too low for a fit that follows single rows."
    )
