"""Ranks experiments by their selected settings."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from biasvar.core.errors import NotComparableError
from biasvar.core.results import Comparison, ComparisonItem, Contender, Row

By = Literal["cv_error", "error"]

_NORMAL_QUANTILE = 1.959963984540054


class _Uncertainty(NamedTuple):
    se: float | None
    quantile: float = _NORMAL_QUANTILE
    """Standard errors in half of a 95% interval."""


def compare(contenders: Mapping[str, Contender]) -> Comparison:
    """The experiments by id, best first. Raises `NotComparableError` where they are not alike."""
    _check_alike(contenders)
    by = _figure(contenders)
    ranked = sorted(contenders, key=lambda name: getattr(contenders[name].row, by))
    items = [_item(name, contenders[name], contenders[ranked[0]], by) for name in ranked]
    notes = []
    if by == "cv_error":
        notes.append(
            "Each figure is the best of its grid, so it is optimistic, and more so for a larger"
            " grid. `cv.nested` gives an unbiased one."
        )
        if not all(item.paired for item in items):
            notes.append(
                "Some experiments have other folds than the best, so their differences are not"
                " paired and are less certain. The same rows, `cv` and `seed` give the same folds."
            )
    else:
        notes.append("Each figure is the best of its grid; a sampled one is slightly optimistic.")
    return Comparison(by=by, best=ranked[0], items=items, notes=notes)


def _check_alike(contenders: Mapping[str, Contender]) -> None:
    (first, model), *others = contenders.items()
    expected = model.subject | {"loss": model.loss}
    for name, contender in others:
        for aspect, value in (contender.subject | {"loss": contender.loss}).items():
            if value != expected.get(aspect):
                raise NotComparableError(
                    f"experiments {first} and {name} differ in their {aspect}"
                    f" ({expected.get(aspect)} and {value}), so their errors cannot be ranked"
                )


def _figure(contenders: Mapping[str, Contender]) -> By:
    """The true error where the truth is known, and else the cross-validated one."""
    on_dataset = all("target" in contender.subject for contender in contenders.values())
    preferred: tuple[By, By] = ("cv_error", "error") if on_dataset else ("error", "cv_error")
    for by in preferred:
        if all(getattr(contender.row, by) is not None for contender in contenders.values()):
            return by
    raise NotComparableError(
        "some of these experiments have only `cv_error` and others only `error`;"
        " run them all with cross-validation"
    )


def _item(name: str, contender: Contender, best: Contender, by: By) -> ComparisonItem:
    row = contender.row
    difference = _difference(row, best.row, by) or 0.0
    paired = by == "cv_error" and contender.folds_hash == best.folds_hash
    if contender is best:
        se, quantile = _Uncertainty(0.0)
    elif paired and contender.folds:
        se, quantile = _paired(contender, best)
    else:
        se, quantile = _unpaired(row, best.row, by)
    reach = None if se is None else quantile * se
    return ComparisonItem(
        **dict(row),
        experiment=name,
        estimator=contender.estimator,
        difference=difference,
        difference_se=se,
        paired=paired,
        distinguishable=None if reach is None else difference > reach,
        difference_low=None if reach is None else difference - reach,
        difference_high=None if reach is None else difference + reach,
        bias_difference=_difference(row, best.row, "bias2_plus_noise"),
        variance_difference=_difference(row, best.row, "variance_effect"),
    )


def _difference(row: Row, best: Row, figure: str) -> float | None:
    own, other = getattr(row, figure), getattr(best, figure)
    return None if own is None or other is None else float(own - other)


def _paired(contender: Contender, best: Contender) -> _Uncertainty:
    """Nadeau and Bengio's correction for overlapping training sets: (1/J + n_test/n_train) s²."""
    from scipy.special import stdtrit

    own, other = (np.array([fold.error for fold in c.folds], float) for c in (contender, best))
    variance = (1 / len(own) + (contender.held_out_ratio or 0.0)) * (own - other).var(ddof=1)
    return _Uncertainty(math.sqrt(variance), float(stdtrit(len(own) - 1, 0.975)))


def _unpaired(row: Row, best: Row, by: By) -> _Uncertainty:
    own, other = (r.cv_se if by == "cv_error" else r.error_se for r in (row, best))
    return _Uncertainty(None if own is None or other is None else math.hypot(own, other))
