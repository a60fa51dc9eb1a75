"""Writes tables and documents to standard output, and to files."""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import click
from pydantic import BaseModel

from biasvar.client.summary import MOST_ROWS, Summary, summarise_results
from biasvar.client.text_layout import Line, summary_lines
from biasvar.core.errors import BiasvarError
from biasvar.core.results import Results

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
every_row_option = click.option(
    "--all", "every_row", is_flag=True, help="Print a big grid in full."
)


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


def output_file(text: str) -> Path:
    """The type of an option that names a file to write, checked before the work is done."""
    path = Path(text).expanduser()
    if path.is_dir():
        raise ValueError(f"{text!r} is a folder; name a file")
    if not path.parent.is_dir():
        raise ValueError(f"the folder {str(path.parent)!r} does not exist")
    return path


def write_file(path: Path, text: str) -> None:
    try:
        path.write_bytes(text.encode())
    except OSError as error:
        raise BiasvarError(f"{path} cannot be written: {error.strerror}") from None
