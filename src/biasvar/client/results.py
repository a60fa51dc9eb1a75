"""Results and comparisons as Python users meet them, wherever they were computed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, Self

from pydantic import PrivateAttr

from biasvar import figures
from biasvar.client.notebook import to_html
from biasvar.client.summary import summarise_comparison, summarise_results
from biasvar.client.text_layout import to_text
from biasvar.core import results as documents
from biasvar.core.arrays import Index
from biasvar.core.errors import ConflictError, NotFoundError
from biasvar.core.export import flatten
from biasvar.core.results import Row, RowDetail

if TYPE_CHECKING:
    import pandas
    from sklearn.pipeline import Pipeline


class Origin(Protocol):
    """What lies behind a results document: a local run, or an experiment on a server."""

    def detail(self, row: Row, *, points: bool) -> RowDetail:
        """Without `points`, the test points may be left out."""

    def pipeline(self, index: int) -> "Pipeline": ...

    def folds(self) -> list[tuple[Index, Index]]: ...


class Results(documents.Results):
    """The results document, with its fields as attributes, and what can be made from it."""

    _origin: Origin = PrivateAttr()

    @classmethod
    def of(cls, document: documents.Results, origin: Origin) -> Self:
        results = cls(**dict(document))
        results._origin = origin
        return results

    @property
    def best(self) -> Row:
        """The row that `selection.min` names."""
        if self.selection.min is None:
            raise ConflictError("no grid point was selected, since none has figures")
        return self.rows[self.selection.min.index]

    def to_pandas(self) -> "pandas.DataFrame":
        """One line for each grid point, with a column for each parameter and each figure."""
        return _frame(self.rows)

    def detail(self, index: int | None = None) -> RowDetail:
        """A row with its test points, curves, coefficients and folds. By default, the best."""
        return self._origin.detail(self._row(index), points=True)

    def figure_detail(self, index: int) -> RowDetail:
        """As much of a row's detail as figures draw, which spares its thousands of test points."""
        return self._origin.detail(self._row(index), points=False)

    def best_estimator(self, index: int | None = None) -> "Pipeline":
        """The selected model, or that of row `index`, as an unfitted scikit-learn pipeline.

        It includes the preprocessing, and so takes the data as it was given to biasvar.
        """
        return self._origin.pipeline(self._row(index).index)

    def folds(self) -> list[tuple[Index, Index]]:
        """Each fold's training and held-out rows, by position: a `cv` for scikit-learn."""
        return self._origin.folds()

    def plot(self) -> figures.Figures:
        """Plotly figures by name. A notebook shows them all."""
        return figures.plot(self, self.figure_detail)

    def report(self) -> str:
        """One self-contained HTML page."""
        return figures.report(self, self.figure_detail)

    def _row(self, index: int | None) -> Row:
        if index is None:
            return self.best
        if not 0 <= index < len(self.rows):
            raise NotFoundError(f"there is no row {index}; the rows are 0 to {len(self.rows) - 1}")
        return self.rows[index]

    def __str__(self) -> str:
        return to_text(summarise_results(self))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return to_html(summarise_results(self))


class Comparison(documents.Comparison):
    """Experiments at their best settings, best first."""

    def to_pandas(self) -> "pandas.DataFrame":
        """One line for each experiment."""
        return _frame(self.items)

    def __str__(self) -> str:
        return to_text(summarise_comparison(self))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return to_html(summarise_comparison(self))


def _frame(rows: Sequence[Row]) -> "pandas.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(flatten(rows))
    # A figure that no row has would otherwise be a column of objects.
    return frame.astype({name: float for name in documents.FIGURES if name in frame})
