"""Lays summaries out as lines of text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from rich.cells import cell_len, chop_cells

from biasvar.client.printable import printable
from biasvar.client.summary import Summary, SummaryColumn

_GAP = "  "
_WIDEST_PROSE = 100
_WIDEST_LABEL = 20
_NARROWEST_FOLD = 8


class Line(NamedTuple):
    text: str
    style: Literal["bold", "dim"] | None = None


def to_text(summary: Summary, screen: int = 80) -> str:
    return "\n".join(line.text for line in summary_lines(summary, screen))


def summary_lines(summary: Summary, screen: int) -> Iterator[Line]:
    prose = min(screen, _WIDEST_PROSE)
    yield from (Line(text, "bold") for text in _wrap(summary.title, prose))
    if summary.columns:
        yield Line("")
        yield from table_lines(summary.columns, screen, summary.emphasis)
    yield from (Line(text, "dim") for text in _wrap(" ".join(summary.captions), prose))
    if summary.findings:
        yield Line("")
        yield from _finding_lines(summary.findings, prose)


def table_lines(
    columns: Sequence[SummaryColumn], screen: int, emphasis: int | None = None
) -> Iterator[Line]:
    """The columns that fit. Text may be folded, but a figure is never cut or split."""
    columns = _fitting(columns, screen)
    widths = _widths(columns, screen)

    def lines(cells: Iterable[list[str]]) -> Iterator[str]:
        for parts in zip_longest(*cells, fillvalue=""):
            yield _GAP.join(map(_pad, parts, widths, columns)).rstrip()

    # Built upside down, so that short headings sit on the rule.
    headings = (_wrap(c.heading, width)[::-1] for c, width in zip(columns, widths, strict=True))
    yield from reversed([Line(text, "bold") for text in lines(headings)])
    yield Line("─" * (sum(widths) + len(_GAP) * (len(widths) - 1)), "dim")
    for at, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        folded = map(_wrap, cells, widths)
        yield from (Line(text, "bold" if at == emphasis else None) for text in lines(folded))


def _finding_lines(findings: Sequence[tuple[str, str]], screen: int) -> Iterator[Line]:
    indent = min(max(len(label) for label, _ in findings), _WIDEST_LABEL)
    for label, sentence in findings:
        parts = _wrap(label, indent), _wrap(sentence, screen - indent - len(_GAP))
        for left, right in zip_longest(*parts, fillvalue=""):
            yield Line(f"{left:{indent}}{_GAP}{right}".rstrip())


def _wrap(text: str, width: int) -> list[str]:
    """Unlike `textwrap`, this counts cells, of which an East Asian character takes two."""
    lines: list[str] = []
    for word in printable(text).split(" "):
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines += chop_cells(word, max(width, 2))
    return lines


def _pad(text: str, width: int, column: SummaryColumn) -> str:
    space = " " * (width - cell_len(text))
    return space + text if column.is_figure else text + space


def _needs(column: SummaryColumn) -> int:
    """The width of `column` if its heading takes a line for each word."""
    return max(cell_len(printable(text)) for text in [*column.cells, *column.heading.split(), " "])


def _fitting(columns: Sequence[SummaryColumn], screen: int) -> Sequence[SummaryColumn]:
    while sum(map(_needs, columns)) + len(_GAP) * (len(columns) - 1) > screen:
        rank = max(column.dispensable for column in columns)
        if not rank:
            break
        columns = [column for column in columns if column.dispensable != rank]
    return columns


def _widths(columns: Sequence[SummaryColumn], screen: int) -> list[int]:
    room = screen - len(_GAP) * (len(columns) - 1)
    widths = [max(_needs(column), cell_len(column.heading)) for column in columns]
    if sum(widths) > room:
        widths = list(map(_needs, columns))
    texts = [at for at, column in enumerate(columns) if column.foldable and not column.is_figure]
    while texts and sum(widths) > room:
        widest = max(texts, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST_FOLD:
            break
        widths[widest] -= 1
    return widths
