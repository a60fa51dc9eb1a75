"""What a result or a comparison says, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass

from biasvar.core.results import Comparison, Results, Row
from biasvar.figures import text
from biasvar.figures.terms import CV_ERROR, ERROR, Measure, additive_terms, criterion

_LIMITS = {
    "noise": "Noise makes nearly all of its error.",
    "bias": "Bias limits it more than variance does.",
    "variance": "Variance limits it more than bias does.",
    "unclear": "The data leaves open whether bias or variance limits it.",
}


@dataclass(frozen=True)
class Part:
    """One term of the chosen row's error."""

    term: Measure
    figure: float
    se: float | None
    share: float


@dataclass(frozen=True)
class Findings:
    headline: str
    sentences: list[str]
    row: Row | None = None
    parts: tuple[Part, ...] = ()


def findings(results: Results) -> Findings:
    if results.selection.min is None:
        return Findings("No setting was finished", ["There are no figures to choose by."])
    row = results.rows[results.selection.min.index]
    sentences = [_score(results, row), *_diagnosis(results), *_cautions(results, row)]
    parts = tuple(
        Part(term, figure, term.se(row), figure / row.error)
        for term in additive_terms([row], results.loss)
        if row.error and (figure := term.of(row)) is not None
    )
    return Findings(_headline(results, row), sentences, row, parts)


def _headline(results: Results, row: Row) -> str:
    # More rows are not a choice, so `n_train` is never selected over.
    chosen = {name: value for name, value in row.params.items() if name != "n_train"}
    rows = f" with {row.params['n_train']} training rows" if "n_train" in row.params else ""
    if not chosen:
        return rows.strip().capitalize() or "The model as given"
    return f"{'Choose' if len(results.rows) > 1 else 'At'} {text.setting(chosen)}{rows}"


def _score(results: Results, row: Row) -> str:
    by, baseline = criterion(results.selection.by), results.diagnosis.baseline_error
    name = "expected error" if by is ERROR else by.label[0].lower() + by.label[1:]
    sentence = f"Its {name} is {text.measured(by.of(row), by.se(row))}"
    if baseline is not None and by in (ERROR, CV_ERROR):
        sentence += f", against {text.number(baseline)} for predicting a constant"
    return sentence + "."


def _diagnosis(results: Results) -> list[str]:
    diagnosis = results.diagnosis
    if diagnosis.advice:
        return [diagnosis.advice]
    return [_LIMITS[diagnosis.limited_by]] if diagnosis.limited_by else []


def _cautions(results: Results, row: Row) -> list[str]:
    selection = results.selection
    sentences = []
    if selection.one_se and selection.one_se.index != row.index:
        simplest = text.setting(selection.one_se.params)
        sentences.append(f"The simplest setting within one standard error of it is {simplest}.")
    if selection.nested:
        nested = text.measured(selection.nested.error, selection.nested.se)
        sentences.append(f"Nested cross-validation puts the error of choosing so at {nested}.")
    if selection.at_grid_edge:
        sentences.append("It lies at an edge of the grid, so a wider grid may hold a better one.")
    return sentences


def comparison_findings(comparison: Comparison, names: Mapping[str, str]) -> Findings:
    best, *others = comparison.items
    by = criterion(comparison.by)
    score = text.measured(by.of(best), by.se(best))
    at = f" at {text.setting(best.params)}" if best.params else ""
    sentences = [f"Its {by.label.lower()} is {score}{at}."]
    tied = [f"“{names[i.experiment]}”" for i in others if i.distinguishable is False]
    if tied:
        sentences.append(f"At 95% confidence it cannot be told from {', '.join(tied)}.")
    elif others and all(item.distinguishable for item in others):
        sentences.append("At 95% confidence it is better than every other.")
    return Findings(f"“{names[best.experiment]}” has the lowest error", sentences)
