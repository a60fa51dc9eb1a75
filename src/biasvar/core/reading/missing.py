"""The ways in which people write that a value is missing."""

import csv
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from biasvar.core.reading.options import ReadOptions
from biasvar.core.reading.raw import Cells

_SPREADSHEET_ERRORS = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #NV #WERT!"
# Matched exactly, since Na is sodium and Nan is a name.
_ANYWHERE = r"NA N/A n/a N/a N.A. n.a. NaN nan NAN null NULL Null ? \N <NA> NaT"
# These can be labels, and so are missing only among numbers or dates.
_AMONG_VALUES = "na Na n.a N.A -nan None none NONE nil missing Missing - -- --- – — . .. 0000-00-00"

MISSING_ANYWHERE = frozenset(["", *_ANYWHERE.split(), *_SPREADSHEET_ERRORS.split()])
MISSING_AMONG_VALUES = MISSING_ANYWHERE | {*_AMONG_VALUES.split(), "0000-00-00 00:00:00"}


@dataclass(frozen=True)
class MissingWords:
    """The usual words for a missing value, with those that the options add and take away."""

    added: frozenset[str]
    removed: frozenset[str]

    @classmethod
    def from_options(cls, options: ReadOptions) -> "MissingWords":
        return cls(frozenset(listed(options.missing)), frozenset(listed(options.not_missing)))

    @property
    def among_labels(self) -> frozenset[str]:
        return MISSING_ANYWHERE - self.removed | self.added

    @property
    def among_values(self) -> frozenset[str]:
        return MISSING_AMONG_VALUES - self.removed | self.added


def is_among(cells: Cells, words: frozenset[str]) -> Cells:
    return pc.is_in(cells, pa.array(sorted(words), cells.type))


def listed(option: str | None) -> list[str]:
    """The items of an option that is a list. One that holds a comma is quoted, as in CSV."""
    rows = csv.reader((option or "").splitlines(), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]
