"""Writes tables and documents to standard output."""

import shutil
import sys
from collections.abc import Iterable

import click
from pydantic import BaseModel

from biasvar.client.summary import MOST_ROWS, Summary, summarise_results
from biasvar.client.text_layout import Line, summary_lines
from biasvar.core.results import Results


def print_results(results: Results, *, every_row: bool = False) -> None:
    """Print the table, the selection, the diagnosis and the notes."""
    print_summary(summarise_results(results, None if every_row else MOST_ROWS))


def print_summary(summary: Summary) -> None:
    print_lines(summary_lines(summary, screen_width()))


def print_lines(lines: Iterable[Line]) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    for text, style in lines:
        # A pipe on Windows has a code page that lacks some of our signs, and of users' letters.
        encodable = text.encode(encoding, "replace").decode(encoding)
        click.secho(encodable, bold=style == "bold", dim=style == "dim")


def print_json(document: BaseModel) -> None:
    click.echo(document.model_dump_json(indent=2).encode())


def screen_width() -> int:
    return shutil.get_terminal_size().columns
