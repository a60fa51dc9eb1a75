"""The detail of a row. It is stored as packed arrays, and becomes a document when it is read."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from biasvar.core.arrays import Array, Index
from biasvar.core.packing import pack, unpack
from biasvar.core.results import Coefficient, Curves, DataSample, Fold, PointTerms, Row, RowDetail

if TYPE_CHECKING:
    from biasvar.core.partial import Findings
    from biasvar.core.plan import Plan

_MOST_FOLDS = 20_000
_MOST_SHOWN_INPUTS = 200_000
# Past this many (test point, grid point) pairs, the points' terms are stored in single precision.
_MOST_DOUBLES = 50_000


def pack_shared_detail(plan: "Plan") -> bytes:
    """What the rows have in common: the test points, the curve and the folds."""
    arrays: dict[str, Array] = {}
    if plan.folds is not None and len(plan.folds) <= _MOST_FOLDS:
        arrays["fold_sizes"] = plan.folds.sizes
    if plan.method != "cv":
        probes = plan.job.probes
        arrays["weights"] = probes.weights
        if probes.x is not None and probes.x.size <= _MOST_SHOWN_INPUTS:
            arrays["x"] = probes.x[:, :1] if plan.job.estimator.estimand else probes.x
        if probes.table_rows is not None:
            arrays["rows"] = probes.table_rows
        if probes.has_curve and probes.noise is not None:
            arrays["truth"] = probes.target[probes.tested :, -1]
    return pack({}, arrays)


def pack_detail(plan: "Plan", findings: "Findings") -> bytes:
    # The other terms are sums of these.
    points = {k: v for k, v in findings.points.items() if k not in ("error", "noise")}
    if plan.loss != "zero_one":
        points.pop("variance_effect", None)
    if points and len(points["mean"]) * len(plan.job.grid.points) > _MOST_DOUBLES:
        points = {name: _single(values) for name, values in points.items()}
    arrays = {f"point/{name}": values for name, values in points.items()}
    arrays |= {f"curve/{name}": values for name, values in findings.curves.items()}
    terms = {t: values for t, values in findings.coefficients.items() if not np.isnan(values[0])}
    if terms:
        arrays["coefficients"] = np.array(list(terms.values()))
    if 0 < len(findings.folds.get("cv_error", ())) <= _MOST_FOLDS:
        arrays["folds"] = findings.folds["cv_error"]
    return pack({"terms": list(terms)}, arrays)


def _single(values: Array) -> Array:
    """In single precision, where the values' range allows it."""
    largest = np.fmax.reduce(np.abs(values))
    return values.astype(np.float32) if 1e-20 < largest < 1e30 else values


def row_detail(row: Row, shared_detail: bytes, detail: bytes, *, points: bool = True) -> RowDetail:
    """Without `points`, the terms at each test point, which can be many, are left out."""
    shared, (header, own) = unpack(shared_detail)[1], unpack(detail)
    terms = _terms(own)
    coefficients = [
        Coefficient(feature=term, mean=mean, sd=sd, selected=selected)
        for term, (mean, sd, selected) in zip(
            header["terms"], map(_figures, own.get("coefficients", ())), strict=True
        )
    ]
    return RowDetail(
        **dict(row),
        points=_points(shared, terms) if terms and points else [],
        curves=_curves(shared, own, terms) if terms and "curve/fits" in own else None,
        coefficients=coefficients or None,
        folds=fold_list(own.get("folds"), shared["fold_sizes"]) if "folds" in own else None,
    )


def fold_list(errors: Array | None, sizes: Index) -> list[Fold] | None:
    if errors is None or len(errors) > _MOST_FOLDS:
        return None
    return [
        Fold(repeat=repeat, fold=fold, rows=int(sizes[repeat, fold]), error=error)
        for (repeat, fold), error in zip(np.ndindex(sizes.shape), _figures(errors), strict=True)
    ]


def _figures(values: Array) -> list[Any]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _terms(own: dict[str, Array]) -> dict[str, Array]:
    terms = {k.removeprefix("point/"): v for k, v in own.items() if k.startswith("point/")}
    if terms:
        unknown = np.full(len(terms["mean"]), np.nan)
        terms.setdefault("variance_effect", terms["variance"])
        with np.errstate(all="ignore"):
            terms["error"] = terms["bias2_plus_noise"] + terms["variance_effect"]
            terms["noise"] = terms["bias2_plus_noise"] - terms.setdefault("bias2", unknown)
    return terms


def _points(shared: dict[str, Array], terms: dict[str, Array]) -> list[PointTerms]:
    count = len(shared["weights"])
    known = ~np.isnan(terms["error"][:count])
    weights = shared["weights"] * known * (shared["weights"].sum() / shared["weights"][known].sum())
    columns = {name: _figures(values[:count]) for name, values in terms.items()}
    columns["weight"] = weights.tolist()
    columns["row"] = shared["rows"].tolist() if "rows" in shared else [None] * count
    columns["x"] = [None] * count
    if "x" in shared:
        x = shared["x"][:count]
        columns["x"] = _figures(x[:, 0]) if x.shape[1] == 1 else x.tolist()
    points = zip(*columns.values(), strict=True)
    return [PointTerms(**dict(zip(columns, point, strict=True))) for point in points]


def _curves(shared: dict[str, Array], own: dict[str, Array], terms: dict[str, Array]) -> Curves:
    along = slice(len(shared["weights"]), None)
    is_known = "truth" in shared
    return Curves(
        x=shared["x"][along, 0].tolist(),
        mean=_figures(terms["mean"][along]),
        truth=_figures(shared["truth"]) if is_known else None,
        fits=[_figures(fit) for fit in own["curve/fits"]],
        sample=DataSample(
            x=own["curve/sample"][:, 0].tolist(), y=own["curve/sample"][:, 1].tolist()
        ),
        noise=_figures(terms["noise"][along]) if is_known else None,
        bias2=_figures(terms["bias2"][along]) if is_known else None,
        variance=_figures(terms["variance"][along]),
    )
