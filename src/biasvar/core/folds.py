"""Cuts a sample into folds. They depend on the data and the seed, and never on the estimator."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.core.arrays import Index, Mask, Vector
from biasvar.core.data.sample import Sample
from biasvar.core.errors import SpecError
from biasvar.core.spec import CrossValidation
from biasvar.core.streams import Purpose, stream

DEFAULT_FOLDS = 10
INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Folds:
    labels: Index
    """(repeats, rows): each row's fold. A row labelled −1 is never held out."""
    count: int
    """Folds in each repeat."""
    forward: bool = False
    """Whether a fold is predicted from the earlier folds alone."""

    def __len__(self) -> int:
        return len(self.labels) * self.count

    def split(self, position: int) -> tuple[Mask, Index]:
        """Which rows train, and the rows that are held out, with all repeats in a row."""
        repeat, fold = divmod(position, self.count)
        labels = self.labels[repeat]
        return (labels < fold if self.forward else labels != fold), np.flatnonzero(labels == fold)

    @cached_property
    def sizes(self) -> Index:
        """(repeats, count): held-out rows."""
        return np.array([np.bincount(row + 1, minlength=self.count + 1)[1:] for row in self.labels])

    @cached_property
    def training_sizes(self) -> Index:
        """(repeats, count)"""
        later = np.cumsum(self.sizes[:, ::-1], axis=1)[:, ::-1] if self.forward else self.sizes
        return np.asarray(self.labels.shape[1] - later)

    def digest(self, rows: Index) -> str:
        """A hash of which of the table's `rows` are in which fold."""
        content = self.labels.tobytes() + rows.tobytes() + bytes([self.forward])
        return hashlib.sha256(content).hexdigest()[:32]


def shuffled_units(
    rng: np.random.Generator, y: Vector, classes: bool, groups: Index | None
) -> Index:
    """The rows, or the groups, in random order. Classes stand together, so dealing stratifies.

    A group stands with the rarest class that it holds.
    """
    order = rng.permutation(len(y) if groups is None else int(groups.max()) + 1)
    if not classes:
        return order
    codes = y.astype(np.int64)
    strata = rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))[codes]
    if groups is not None:
        strata = np.full(len(order), rarity.max())
        np.minimum.at(strata, groups, rarity)
    return order[np.argsort(strata[order], kind="stable")]


def make_folds(
    cv: CrossValidation, sample: Sample, classes: bool, seed: int
) -> tuple[Folds, CrossValidation]:
    """The folds, and `cv` with its defaults filled in."""
    if sample.fold_labels is not None:
        return _given_folds(cv, sample, sample.fold_labels), cv
    most, units = _most_folds(sample.y, sample.groups, sample.times)
    count = most if cv.folds == "loo" else cv.folds or min(DEFAULT_FOLDS, most)
    if not 2 <= count <= most:
        detail = f"{max(count, 2):,} folds are more than the {most:,} {units} allow"
        raise SpecError.at("/cv/folds", detail)
    if cv.repeats > 1 and (cv.folds == "loo" or sample.times is not None):
        raise SpecError.at("/cv/repeats", "these folds are not random, so a repeat adds nothing")
    if sample.times is not None:
        folds = _forward_folds(sample.times, count)
    elif cv.folds == "loo":
        labels = np.arange(len(sample.y)) if sample.groups is None else sample.groups
        folds = Folds(labels[None], count)
    else:
        streams = (stream(seed, Purpose.FOLDS, repeat) for repeat in range(cv.repeats))
        dealt = [_dealt(rng, count, sample.y, classes, sample.groups) for rng in streams]
        folds = Folds(np.array(dealt), count)
    return folds, cv.model_copy(update={"folds": cv.folds or count})


def inner_folds(sample: Sample, rows: Index, classes: bool, rng: np.random.Generator) -> Folds:
    """Folds of `rows` alone, for selecting inside one outer fold. There are none if too few."""
    groups = sample.groups
    if groups is not None:
        groups = np.unique(groups[rows], return_inverse=True)[1]
    times = None if sample.times is None else sample.times[rows]
    count = min(INNER_FOLDS, _most_folds(sample.y[rows], groups, times)[0])
    if count < 2:
        return Folds(np.full((1, len(rows)), -1), 0)
    if times is not None:
        return _forward_folds(times, count)
    return Folds(_dealt(rng, count, sample.y[rows], classes, groups)[None], count)


def _most_folds(y: Vector, groups: Index | None, times: Vector | None) -> tuple[int, str]:
    if times is not None:
        return len(np.unique(times)) - 1, "times after the first"
    return (len(y), "training rows") if groups is None else (int(groups.max()) + 1, "groups")


def _dealt(
    rng: np.random.Generator, count: int, y: Vector, classes: bool, groups: Index | None
) -> Index:
    order = shuffled_units(rng, y, classes, groups)
    labels = np.empty_like(order)
    labels[order] = np.arange(len(order)) % count
    return labels if groups is None else labels[groups]


def _forward_folds(times: Vector, count: int) -> Folds:
    """`count` + 1 stretches of equally many moments, as in `TimeSeriesSplit`.

    The first, which takes the remainder, is only trained on.
    """
    moments, moment = np.unique(times, return_inverse=True)
    length = len(moments) // (count + 1)
    labels = np.maximum(count - 1 - (len(moments) - 1 - moment) // length, -1)
    return Folds(labels[None], count, forward=True)


def _given_folds(cv: CrossValidation, sample: Sample, labels: Index) -> Folds:
    at = "/cv/fold_column"
    if cv.folds is not None or cv.repeats > 1:
        raise SpecError.at(at, "the column gives the folds, so leave out `folds` and `repeats`")
    if sample.times is not None:
        raise SpecError.at(at, "`data.time` already decides the folds")
    if labels.max() == 0:
        raise SpecError.at(at, "it has one value, and there must be two folds or more")
    groups = sample.groups
    if groups is not None and len(np.unique(groups + 1j * labels)) > groups.max() + 1:
        raise SpecError.at(at, "it puts the rows of one `data.group` in different folds")
    return Folds(labels[None], int(labels.max()) + 1)
