"""What `biasvar serve --examples` shows a newcomer."""

import click

from biasvar.cli.terminal import print_results
from biasvar.core.errors import BiasvarError
from biasvar.core.examples import example_specs
from biasvar.core.queries import ExperimentQuery
from biasvar.store.broker import Broker
from biasvar.store.database import Database
from biasvar.store.experiment_queries import list_experiments
from biasvar.store.result_queries import get_results
from biasvar.store.submission import submit
from biasvar.store.waiting import Watcher

_SHOWN = "diabetes"


def run_examples(database: Database, broker: Broker, url: str) -> None:
    """If there are no experiments yet, submit the examples and print the results of one."""
    if list_experiments(database, ExperimentQuery(limit=1)).items:
        return
    specs = dict(example_specs())
    try:
        shown = submit(database, broker, specs.pop(_SHOWN))
        click.echo("Running the examples. The first run compiles some code, once.")
        # The others wait their turn, since smaller ones would be run first.
        Watcher(database).wait(shown, database.settings.limits.shard_seconds)
        for spec in specs.values():
            submit(database, broker, spec)
        print_results(get_results(database, shown))
        click.echo(f"\nIts figures are at {url}/experiments/{shown}")
        click.echo(f"The other examples are at {url}/ (Ctrl-C stops the service)")
    except BiasvarError as error:
        click.echo(f"An example could not run: {error}", err=True)
