"""The commands that speak to a server."""

import functools
import itertools
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

import click

from biasvar.cli.options import Request, experiment_options, request_from
from biasvar.cli.terminal import (
    every_row_option,
    json_option,
    output_file,
    print_json,
    print_lines,
    print_results,
    print_summary,
    screen_width,
    write_file,
)
from biasvar.client.connection import DEFAULT_URL
from biasvar.client.printable import printable
from biasvar.client.remote import Client, Experiment
from biasvar.client.spec_file import find_file
from biasvar.client.summary import Summary, SummaryColumn, summarise_comparison
from biasvar.client.text_layout import table_lines
from biasvar.core.errors import ConflictError, RunError
from biasvar.core.export import rows_to_csv
from biasvar.core.resources import FINAL, ExperimentInfo, Page, Status
from biasvar.core.results import Results
from biasvar.core.spec_parsing import parse_spec
from biasvar.figures.text import duration

_FORMATS = ("csv", "json", "html")

_wait = click.option("--wait", is_flag=True, help="Wait for the end, and print the results.")


def _with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--url`, and pass a client as the first argument."""

    @click.option("--url", help=f"The server. Default: BIASVAR_URL, or else {DEFAULT_URL}.")
    @functools.wraps(command)
    def connected(url: str | None, **arguments: Any) -> None:
        with Client(url) as client:
            command(client, **arguments)

    return connected


@click.command()
@_wait
@click.option("--dry-run", is_flag=True, help="Only check the spec, and estimate its cost.")
@json_option
@every_row_option
@_with_client
@experiment_options
def submit(
    client: Client,
    file: Path,
    wait: bool,
    dry_run: bool,
    as_json: bool,
    every_row: bool,
    **arguments: Any,
) -> None:
    """Send a spec, or a data file with --target and --estimator, to a server.

    Data files are uploaded, also those that a spec names. Prints the experiment's id.
    """
    request = request_from(file, arguments)
    for flag in ("target", "estimator"):
        if request.from_data and arguments[flag] is None:
            raise click.UsageError(f"a data file needs --{flag}")
    parse_spec(request.document)  # Mistakes are found before a long upload.
    spec = _upload_files(client, request)
    if dry_run:
        estimate = client.dry_run(spec)
        if as_json:
            return print_json(estimate)
        findings = [
            ("Time", f"{duration(estimate.estimated_seconds).capitalize()} on one core."),
            ("Memory", f"About {estimate.estimated_memory_bytes / 2**20:,.0f} MiB in a worker."),
            *(("Note", note) for note in estimate.notes),
        ]
        return print_summary(Summary("The spec can run. Nothing was queued.", findings=findings))
    experiment = client.submit(spec)
    if wait:
        click.echo(f"Submitted {experiment.url}", err=True)
        _wait_for(experiment)
        _print_outcome(experiment, as_json, every_row)
        return _fail_unless_succeeded(experiment)
    return print_json(experiment.info) if as_json else click.echo(experiment.id)


@click.command("list")
@click.option("--status", type=click.Choice(get_args(Status)))
@click.option("--tag", multiple=True, metavar="KEY[=VALUE]", help="Repeat it to require several.")
@click.option("--name", help="A part of the name.")
@click.option("--dataset", metavar="ID")
@click.option("--estimator", metavar="NAME")
@click.option("--after", "created_after", type=click.DateTime(), metavar="DATE", help="Local time.")
@click.option("--before", "created_before", type=click.DateTime(), metavar="DATE")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@json_option
@_with_client
def list_(client: Client, tag: tuple[str, ...], limit: int, as_json: bool, **filters: Any) -> None:
    """List experiments, newest first."""
    pairs = (text.partition("=" if "=" in text else ":") for text in tag)
    tags = {key: value if sign else None for key, sign, value in pairs}
    listed = itertools.islice(client.experiments(tags=tags, **filters), limit + 1)
    found = [experiment.info for experiment in listed]
    infos = found[:limit]
    if as_json:
        print_json(Page[ExperimentInfo](items=infos))
    elif infos:
        columns = [
            SummaryColumn("id", [info.id for info in infos], foldable=False),
            SummaryColumn("status", list(map(_status, infos)), foldable=False),
            SummaryColumn("created", [_local(i.created_at) for i in infos], dispensable=2),
            SummaryColumn("estimator", [info.spec.estimator.name for info in infos]),
            SummaryColumn("name", [_shortened(info.name or "") for info in infos]),
        ]
        print_lines(table_lines(columns, screen_width()))
    else:
        click.echo("No experiments were found.", err=True)
    if len(found) > limit:
        click.echo(f"These are the newest {limit}; --limit shows more.", err=True)


@click.command()
@click.argument("experiment_id", metavar="ID")
@_wait
@json_option
@every_row_option
@_with_client
def show(client: Client, experiment_id: str, wait: bool, as_json: bool, every_row: bool) -> None:
    """Show an experiment and, once it is final, its results.

    With --json, prints the experiment with its results document under "results".
    """
    experiment = client.experiment(experiment_id)
    if wait:
        _wait_for(experiment)
    results = _results_of(experiment)
    if as_json:
        print_json(_Shown(**dict(experiment.info), results=results))
    else:
        print_summary(_state(experiment))
        if results:
            click.echo()
            print_results(results, every_row=every_row)
    if wait:
        _fail_unless_succeeded(experiment)


@click.command()
@click.argument("experiment_ids", metavar="ID ID...", nargs=-1, required=True)
@json_option
@_with_client
def compare(client: Client, experiment_ids: tuple[str, ...], as_json: bool) -> None:
    """Rank finished experiments by their best settings, with paired differences."""
    comparison = client.compare(experiment_ids)
    print_json(comparison) if as_json else print_summary(summarise_comparison(comparison))


@click.command()
@click.argument("experiment_id", metavar="ID")
@json_option
@_with_client
def cancel(client: Client, experiment_id: str, as_json: bool) -> None:
    """Stop an experiment. What it finished can still be shown and exported."""
    experiment = client.experiment(experiment_id).cancel()
    print_json(experiment.info) if as_json else print_summary(_state(experiment))


@click.command()
@click.argument("experiment_id", metavar="ID")
@click.option("--format", "kind", type=click.Choice(_FORMATS), help="Default: by suffix, or csv.")
@click.option("--json", "kind", flag_value="json", help="The same as --format json.")
@click.option("-o", "--output", type=output_file, metavar="FILE", help="Default: standard output.")
@_with_client
def export(client: Client, experiment_id: str, kind: str | None, output: Path | None) -> None:
    """Write an experiment's rows as CSV, its results document as JSON, or an HTML report."""
    kind = kind or (output.suffix.lower().removeprefix(".") if output else "") or "csv"
    if kind not in _FORMATS:
        raise click.UsageError(f"cannot write a .{kind} file; --format is csv, json or html")
    results = client.experiment(experiment_id).results()
    if kind == "csv":
        text = rows_to_csv(results.rows)
    else:
        text = results.report() if kind == "html" else results.model_dump_json(indent=2) + "\n"
    write_file(output, text) if output else click.echo(text.encode(), nl=False)


class _Shown(ExperimentInfo):
    results: Results | None


def _upload_files(client: Client, request: Request) -> dict[str, Any]:
    """The spec, with the path of each data file replaced by the id of its upload."""
    data = request.document["data"]
    for part, key in ((data, "id"), (data.get("test") or {}, "dataset")):
        if part.get(key) and (path := find_file(part[key], request.folder)):
            dataset = client.upload(path, **request.read_options.model_dump())
            part[key] = dataset.id
            for note in dataset.notes:
                click.echo(printable(f"{path.name}: {note}"), err=True)
    return request.document


def _wait_for(experiment: Experiment) -> None:
    try:
        experiment.wait()
    except KeyboardInterrupt:
        click.echo(f"It is still running: `biasvar cancel {experiment.id}` stops it.", err=True)
        raise


def _results_of(experiment: Experiment) -> Results | None:
    """None until the experiment is final, and where it failed before it had any."""
    if experiment.status in FINAL:
        # The failure that the warning would give is printed with the experiment.
        with suppress(ConflictError), warnings.catch_warnings(action="ignore"):
            return experiment.results()
    return None


def _print_outcome(experiment: Experiment, as_json: bool, every_row: bool) -> None:
    if results := _results_of(experiment):
        print_json(results) if as_json else print_results(results, every_row=every_row)


def _fail_unless_succeeded(experiment: Experiment) -> None:
    if experiment.status == "cancelled":
        raise RunError(f"experiment {experiment.id} was cancelled")
    if experiment.status == "failed":
        raise RunError(f"experiment {experiment.id} failed: {experiment.info.failure}")


def _state(experiment: Experiment) -> Summary:
    info = experiment.info
    findings = {
        "Name": info.name,
        "Created": _local(info.created_at),
        "Time left": duration(info.eta_seconds) if info.eta_seconds else None,
        "Waiting for": info.waiting_for,
        "Failure": info.failure,
        "Tags": ", ".join(f"{key}={value}" for key, value in info.tags.items()),
        "Note": info.note,
        "Page": experiment.url,
    }
    known = [(label, text) for label, text in findings.items() if text]
    return Summary(f"Experiment {info.id}: {_status(info)}", findings=known)


def _status(info: ExperimentInfo) -> str:
    if info.status != "running":
        return info.status
    return f"running {info.progress.done / max(info.progress.total, 1):.0%}"


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def _shortened(name: str) -> str:
    return name if len(name) <= 60 else name[:59] + "…"
