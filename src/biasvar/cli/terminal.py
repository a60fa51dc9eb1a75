"""Lays summaries out in the terminal."""

from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from biasvar.cli.printable import printable
from biasvar.client.summary import MOST_ROWS, Summary, SummaryColumn, summarise_results
from biasvar.core.results import Results

_GAP = 2
_WIDEST_PROSE = 100


def print_results(results: Results, *, every_row: bool = False) -> None:
    """Print the table, the selection, the diagnosis and the notes to standard output."""
    print_summary(summarise_results(results, None if every_row else MOST_ROWS))


def print_summary(summary: Summary) -> None:
    console = Console()
    console.print(_text(summary.title, "bold"), end="\n\n")
    print_table(summary.columns, summary.emphasis)
    if summary.captions:
        console.print(_text(" ".join(summary.captions), "dim"))
    if summary.findings:
        console.print()
        print_findings(summary.findings)


def print_table(columns: list[SummaryColumn], emphasis: int | None = None) -> None:
    """Print the columns that fit. A figure is never cut short or split over lines."""
    console = Console()
    columns = _fitting(columns, console.width)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column, width in zip(columns, _widths(columns, console.width), strict=True):
        justify = "right" if column.is_figure else "left"
        table.add_column(_text(column.heading), justify=justify, width=width, overflow="fold")
    for at, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        # Padded by hand, since rich would strip the spaces that keep the ± signs in line.
        texts = [
            _text(cell.rjust(width.width or 0) if column.is_figure else cell)
            for cell, column, width in zip(cells, columns, table.columns, strict=True)
        ]
        for text in texts:
            text.justify = "left"
        table.add_row(*texts, style="bold" if at == emphasis else None)
    _print_trimmed(table, sum((column.width or 0) + _GAP for column in table.columns))


def print_findings(findings: Iterable[tuple[str, str]]) -> None:
    table = Table.grid(padding=(0, _GAP))
    table.add_column(style="bold", overflow="fold", max_width=24)
    table.add_column(overflow="fold")
    for label, sentence in findings:
        table.add_row(_text(label), _text(sentence))
    _print_trimmed(table, min(Console().width, _WIDEST_PROSE))


def _text(text: str, style: str = "") -> Text:
    """`text` as it is: rich reads no markup in a `Text`."""
    return Text(printable(text), style)


def _print_trimmed(table: Table, width: int) -> None:
    console = Console()
    for segments in console.render_lines(table, console.options.update_width(width), pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def _width(column: SummaryColumn) -> int:
    """What `column` needs if its heading may take several lines."""
    return max(cell_len(printable(text)) for text in [*column.cells, *column.heading.split(), ""])


def _fitting(columns: list[SummaryColumn], screen: int) -> list[SummaryColumn]:
    while sum(_width(column) + _GAP for column in columns) - _GAP > screen:
        rank = max(column.dispensable for column in columns)
        if not rank:
            break
        columns = [column for column in columns if column.dispensable != rank]
    return columns


def _widths(columns: list[SummaryColumn], screen: int) -> list[int]:
    """Headings stay on one line where there is room; where there is none, text is folded."""
    widths = [max(_width(column), cell_len(column.heading)) for column in columns]
    room = screen - _GAP * (len(columns) - 1)
    if sum(widths) > room:
        widths = [_width(column) for column in columns]
    texts = [at for at, column in enumerate(columns) if not column.is_figure]
    while sum(widths) > room and texts:
        widest = max(texts, key=widths.__getitem__)
        if widths[widest] <= 8:
            break
        widths[widest] -= 1
    return widths
