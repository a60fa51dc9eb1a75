"""A progress bar on standard error, drawn only where a person is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from biasvar.client.printable import printable

Report = Callable[[int, int, str | None], None]
"""Takes the units of work done, their total, and why no work is being done, if none is."""


@contextmanager
def progress_bar(label: str, shown: bool | None = None) -> Iterator[Report]:
    """By default, the bar is shown in a terminal or a notebook. It is erased at the end."""
    in_notebook = "ipykernel" in sys.modules
    if not (in_notebook or sys.stderr.isatty() if shown is None else shown):
        yield lambda done, total, stalled: None
        return

    from rich import progress
    from rich.console import Console

    # In a notebook, rich would otherwise draw through widgets, which may not be installed.
    console = Console(stderr=True, force_jupyter=False, force_terminal=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(printable(label), total=None)
        yield lambda done, total, stalled: bar.update(
            task, completed=done, total=total, description=printable(stalled or label)
        )
