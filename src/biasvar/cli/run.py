"""`biasvar run`: one experiment, or a survey of families, with no server."""

from pathlib import Path
from typing import Any

import click

from biasvar.cli.group import INTERRUPTED
from biasvar.cli.options import experiment_options, request_from
from biasvar.cli.terminal import (
    every_row_option,
    json_option,
    output_file,
    print_json,
    print_results,
    print_summary,
    write_file,
)
from biasvar.client.local import LocalLimits, compute, file_tables
from biasvar.client.results import Results
from biasvar.client.summary import summarise_comparison
from biasvar.client.survey import BUDGET_SECONDS, Survey, Surveyor
from biasvar.core.errors import SpecError, suggestion
from biasvar.core.plan import make_plan
from biasvar.core.spec_parsing import parse_spec
from biasvar.figures import comparison_report


@click.command()
@json_option
@every_row_option
@click.option("--report", type=output_file, metavar="FILE.html", help="Also write a report.")
@click.option("--cores", type=click.IntRange(1), metavar="N", help="Default: all of them.")
@click.option(
    "--budget",
    type=click.IntRange(1),
    metavar="SECONDS",
    default=BUDGET_SECONDS,
    help=f"With no estimator, the time to stay within. Default: {BUDGET_SECONDS}.",
)
@experiment_options
def run(
    file: Path,
    as_json: bool,
    every_row: bool,
    report: Path | None,
    cores: int | None,
    budget: int,
    **arguments: Any,
) -> None:
    """Run an experiment on this machine. FILE is a JSON or YAML spec, or a data file.

    \b
      biasvar run spec.yaml
      biasvar run data.csv --target price
      biasvar run data.csv --target price --estimator ridge --grid alpha=1,10

    With no estimator, several families are run and compared. Options override a spec's keys.
    Ctrl-C prints what was finished.
    """
    request = request_from(file, arguments)
    document, tables = request.document, file_tables(request.folder, request.read_options)
    if request.from_data and arguments["target"] is None:
        names = [column.name for column in tables(str(file)).columns]
        raise SpecError.at("", f"name the column to predict with --target; {suggestion('', names)}")

    outcome: Survey | Results
    if request.from_data and arguments["estimator"] is None:
        if "grid" in document or "estimator" in document:
            raise click.UsageError("--grid, --param and --standardize need --estimator")
        outcome = Surveyor(document, tables, cores, budget).run()
    else:
        limits = LocalLimits.from_environment()
        outcome = compute(make_plan(parse_spec(document, limits), tables, limits), cores).results()

    if as_json:
        print_json(outcome)
    elif isinstance(outcome, Survey):
        _print_survey(outcome, every_row)
    else:
        print_results(outcome, every_row=every_row)
    if report:
        write_file(report, _report(outcome))
        click.echo(f"Wrote {click.format_filename(report)}", err=True)
    if outcome.partial:
        click.get_current_context().exit(INTERRUPTED)


def _print_survey(survey: Survey, every_row: bool) -> None:
    print_summary(summarise_comparison(survey))
    click.echo()
    print_results(survey.results[survey.best], every_row=every_row)


def _report(outcome: Survey | Results) -> str:
    if isinstance(outcome, Results):
        return outcome.report()
    experiments = {
        name: (results, results.figure_detail) for name, results in outcome.results.items()
    }
    return comparison_report(outcome, experiments)
