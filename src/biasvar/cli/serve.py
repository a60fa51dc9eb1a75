"""The commands that run the service: `serve`, `worker` and `migrate`.

Each imports what it needs when it runs, so that `biasvar --help` stays quick.
"""

from pathlib import Path

import click

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the SQLite database is kept. Default: BIASVAR_DATA_DIR, or ~/.local/share/biasvar.",
)


@click.command()
@click.option("--host", default="127.0.0.1", help="Any address but loopback requires tokens.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free one.")
@data_dir_option
@click.option("--workers", type=click.IntRange(min=1), help="Processes. Default: one a core.")
@click.option("--examples", is_flag=True, help="On an empty database, run the examples.")
def serve(host: str, port: int, data_dir: Path | None, workers: int | None, examples: bool) -> None:
    """Serve the API and the pages.

    With no BIASVAR_BROKER_URL, this also migrates the database and does the computing.
    """
    from biasvar.cli.launch import launch_service, set_up_process

    settings = set_up_process(data_dir, quiet=examples)  # logs would scroll the table away
    if workers and settings.broker_url:
        raise click.UsageError("with BIASVAR_BROKER_URL set, start workers by `biasvar worker`")
    raise SystemExit(launch_service(settings, host, port, workers, examples=examples))


@click.command()
@click.option("--concurrency", type=click.IntRange(min=1), help="Processes. Default: one a core.")
@data_dir_option
def worker(concurrency: int | None, data_dir: Path | None) -> None:
    """Compute experiments, on the configured broker and database."""
    from biasvar.cli.launch import launch_worker, set_up_process

    raise SystemExit(launch_worker(set_up_process(data_dir), concurrency))


@click.command()
@data_dir_option
def migrate(data_dir: Path | None) -> None:
    """Bring the database to the current schema."""
    from biasvar.settings import Settings
    from biasvar.store import schema
    from biasvar.store.database import Database

    schema.migrate(Database(Settings.from_environment(data_dir=data_dir)))
    click.echo(f"The database has schema {schema.REVISION}.")
