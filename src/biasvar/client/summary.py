"""What people are told about results, as plain text that a terminal or a notebook lays out."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from biasvar.core.results import Choice, Comparison, Results, Row
from biasvar.figures.terms import additive_terms
from biasvar.figures.text import measured, number, setting, value

MOST_ROWS = 25

# Each figure's heading, and how readily it gives way on a narrow screen.
_HEADINGS = {
    "cv_error": ("cv error", 0),
    "cv_r2": ("cv R²", 0),
    "cv_accuracy": ("accuracy", 0),
    "cv_balanced_accuracy": ("balanced accuracy", 0),
    "cv_auc": ("AUC", 0),
    "cv_average_precision": ("average precision", 0),
    "error": ("error", 1),
    "noise": ("noise", 3),
    "bias2": ("bias²", 0),
    "bias2_plus_noise": ("bias²+noise", 0),
    "variance": ("variance", 0),
    "variance_effect": ("variance effect", 0),
    "train_error": ("train error", 4),
    "difference": ("behind best", 0),
}
_LOSS_FIGURES = [name for name in _HEADINGS if name == "cv_error" or not name.startswith("cv_")]


@dataclass(frozen=True)
class SummaryColumn:
    heading: str
    cells: list[str]
    is_figure: bool = False
    foldable: bool = True
    """Whether a cell may be split over lines. A figure never is."""
    dispensable: int = 0
    """Where the table is too wide, the highest goes first. 0 always stays."""


@dataclass(frozen=True)
class Summary:
    title: str
    columns: list[SummaryColumn] = field(default_factory=list)
    emphasis: int | None = None
    """The position of the best line."""
    captions: list[str] = field(default_factory=list)
    findings: list[tuple[str, str]] = field(default_factory=list)
    """Labelled sentences."""


def summarise_results(results: Results, most_rows: int | None = MOST_ROWS) -> Summary:
    """The table and findings of `results`. A big grid is thinned to about `most_rows`."""
    rows = _thin(results, most_rows)
    selection = results.selection
    marks = {c.index: m for c, m in ((selection.one_se, "+"), (selection.min, "*")) if c}
    figures = _figure_columns(rows, _figures_of(results))
    columns = [
        SummaryColumn("", [marks.get(r.index, "") + "!" * r.heavy_tailed for r in rows]),
        *(
            SummaryColumn(axis.name, [value(row.params.get(axis.name)) for row in rows])
            for axis in results.axes
        ),
        *figures.columns,
        SummaryColumn(
            "regime", ["failed" if r.failure else r.regime or "" for r in rows], dispensable=2
        ),
    ]
    captions = figures.captions
    if len(rows) < len(results.rows):
        captions.append(f"{len(rows)} of {len(results.rows):,} grid points are shown.")
    if any(row.heavy_tailed for row in rows):
        captions.append("! A few replications carry these figures, so their ± is no bound.")
    best = [at for at, row in enumerate(rows) if marks.get(row.index) == "*"]
    return Summary(
        _title(results),
        [column for column in columns if any(column.cells)],
        best[0] if best else None,
        captions,
        [*_selection_findings(results), *_diagnosis_findings(results), *_note_findings(results)],
    )


def summarise_comparison(comparison: Comparison) -> Summary:
    """The table and findings of `comparison`, best first."""
    items = comparison.items
    # A comparison does not name its loss. Under 0-1 loss, only `variance_effect` is a term.
    additive = all(item.variance == item.variance_effect for item in items)
    terms = ["bias2_plus_noise", "variance" if additive else "variance_effect"]
    figures = _figure_columns(items, [comparison.by, "difference", *terms], essential=2)
    verdicts = {True: "worse", False: "tied", None: ""}
    standing = ["best", *(verdicts[item.distinguishable] for item in items[1:])]
    columns = [
        SummaryColumn("estimator", [item.estimator for item in items]),
        *figures.columns,
        SummaryColumn("", standing),
    ]
    if any(item.experiment != item.estimator for item in items):
        ids = [item.experiment for item in items]
        columns.insert(0, SummaryColumn("experiment", ids, foldable=False))
    if "tied" in standing:
        figures.captions.append("tied: the difference cannot be told from zero, at 95%.")
    return Summary(
        "Each at its best setting",
        columns,
        0,
        figures.captions,
        [(item.estimator, setting(item.params)) for item in items if item.params]
        + [("Note", note) for note in comparison.notes],
    )


def _diagnosis_findings(results: Results) -> Iterator[tuple[str, str]]:
    diagnosis = results.diagnosis
    if diagnosis.baseline_error is not None:
        yield "Baseline", f"A constant prediction has error {number(diagnosis.baseline_error)}."
    low, high = diagnosis.noise_low, diagnosis.noise_high
    if low is not None and high is not None and low != high:
        basis = f" ({diagnosis.noise_basis.rstrip('.')})" if diagnosis.noise_basis else ""
        yield "Noise", f"Between {number(low)} and {number(high)}{basis}."
    if diagnosis.error_with_twice_the_rows is not None:
        expected = number(diagnosis.error_with_twice_the_rows)
        yield "More data", f"With twice the rows, expect an error of about {expected}."
    if diagnosis.limited_by:
        yield "Limited by", diagnosis.limited_by
    if diagnosis.advice:
        yield "Advice", diagnosis.advice


def _note_findings(results: Results) -> Iterator[tuple[str, str]]:
    failed = [row for row in results.rows if row.failure]
    if failed:
        others = f" ({len(failed) - 1} more failed.)" if len(failed) > 1 else ""
        yield "Failed", f"{setting(failed[0].params)}: {failed[0].failure}{others}"
    for note in results.notes:
        yield "Note", note


def _selection_findings(results: Results) -> Iterator[tuple[str, str]]:
    selection = results.selection
    if selection.min is None:
        return

    def sentence(choice: Choice) -> str:
        figure = number(getattr(results.rows[choice.index], selection.by))
        return f"{setting(choice.params)}, with {_HEADINGS[selection.by][0]} {figure}"

    yield "* Selected", f"{sentence(selection.min)}."
    if selection.one_se and selection.one_se.index != selection.min.index:
        yield "+ Simpler", f"{sentence(selection.one_se)}, is within one standard error."
    if selection.wins:
        wins = sorted(selection.wins, key=lambda win: -win.share)[:3]
        yield "Repeats won", "; ".join(f"{setting(w.params)}: {w.share:.0%}" for w in wins)
    if nested := selection.nested:
        yield (
            "Nested cv",
            f"Selecting, then fitting, has error {measured(nested.error, nested.se)}.",
        )


def _title(results: Results) -> str:
    spec = results.provenance.spec
    parts = [spec.estimator.name, f"{results.loss} loss", f"method {results.method}"]
    if results.replications:
        parts.append(f"{results.replications:,} replications")
    title = ", ".join(parts) + (" (partial: stopped before the end)" if results.partial else "")
    return f"{spec.name}: {title}" if spec.name else title


def _thin(results: Results, most_rows: int | None) -> list[Row]:
    """Evenly spaced rows, and those that were selected."""
    count = len(results.rows)
    if most_rows is None or count <= most_rows:
        return results.rows
    step = math.ceil((count - 1) / (most_rows - 3))
    chosen = {c.index for c in (results.selection.min, results.selection.one_se) if c}
    return [results.rows[at] for at in sorted({*range(0, count, step), count - 1, *chosen})]


def _figures_of(results: Results) -> list[str]:
    terms = [term.field for term in additive_terms(results.rows, results.loss)]
    return list(dict.fromkeys([results.selection.by, "cv_error", "error", *terms, "train_error"]))


@dataclass(frozen=True)
class _FigureColumns:
    columns: list[SummaryColumn]
    captions: list[str]


def _figure_columns(
    rows: Sequence[Row], names: list[str], essential: int | None = None
) -> _FigureColumns:
    """The known figures among `names`. If `essential` is given, only so many must stay."""
    names = [name for name in names if any(getattr(row, name) is not None for row in rows)]
    magnitude = _magnitude(rows)
    # Errors as large as those of prices, or very small ones, would be long without a unit.
    power = 0 if -3 <= magnitude <= 4 else 3 * (magnitude // 3)
    columns = []
    for at, name in enumerate(names):
        heading, dispensable = _HEADINGS[name]
        in_loss = name in _LOSS_FIGURES
        cells = _cells(rows, name, power, magnitude) if in_loss else _cells(rows, name, 0, 0)
        rank = (dispensable if at else 0) if essential is None else int(at >= essential)
        columns.append(SummaryColumn(heading, cells, is_figure=True, dispensable=rank))
    captions = []
    if any("±" in cell for column in columns for cell in column.cells):
        captions.append("± is one standard error.")
    if power:
        captions.append(f"Errors and their terms are in units of 1e{power}.")
    return _FigureColumns(columns, captions)


def _magnitude(rows: Sequence[Row]) -> int:
    """The power of ten of the error nearest to 1, since others may have blown up or vanished."""
    powers = [math.log10(abs(error)) for row in rows if (error := row.cv_error or row.error)]
    return math.floor(min(powers, key=abs, default=0))


def _cells(rows: Sequence[Row], name: str, power: int, magnitude: int) -> list[str]:
    """One figure of each row with its standard error, in units of 10^`power`.

    All get the decimals that give three digits to a typical figure and to one of `magnitude`, and
    one digit to a typical standard error.
    """
    se_name = "cv_se" if name == "cv_error" else f"{name}_se"

    def typical(field: str) -> int:
        powers = [math.log10(abs(figure)) for row in rows if (figure := getattr(row, field, None))]
        return math.floor(statistics.median_low(powers or [magnitude]))

    last_digit = min(typical(name) - 2, magnitude - 2, typical(se_name))
    decimals = min(max(power - last_digit, 0), 5)

    def digits(figure: float) -> str:
        figure /= 10.0**power
        if abs(figure) >= max(1e6 / 10**decimals, 100):
            return f"{figure:.0f}" if abs(figure) < 1e6 else f"{figure:.1e}".replace("e+0", "e")
        return f"{figure:z.{decimals}f}"

    shown = ["—" if (v := getattr(row, name)) is None else digits(v) for row in rows]
    errors = [f"±{digits(se)}" if (se := getattr(row, se_name, None)) else "" for row in rows]
    width = max(map(len, errors))
    return [figure + error.ljust(width) for figure, error in zip(shown, errors, strict=True)]
