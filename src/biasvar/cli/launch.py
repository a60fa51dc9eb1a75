"""Puts the service's parts together in one process, and keeps them running."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

import click

from biasvar.logs import set_up_logging
from biasvar.settings import SettingError, Settings, variable
from biasvar.store.broker import Broker
from biasvar.store.database import Database, UnavailableError
from biasvar.store.schema import check_schema, migrate

_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

log = logging.getLogger(__name__)


def set_up_process(data_dir: Path | None, *, quiet: bool = False) -> Settings:
    """Read the settings and start logging. `quiet` applies unless the operator has set a level."""
    # Set before NumPy loads, and inherited by the pool. There is one process a core, and a plan
    # must come out of the API and of a worker with the same rounding.
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    # Arrow's own allocator takes huge pages, which a virtual machine can be slow to supply.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if quiet:
        os.environ.setdefault(variable("log_level"), "warning")
    settings = Settings.from_environment(data_dir=data_dir)
    set_up_logging(settings.log_level)
    return settings


def launch_service(
    settings: Settings, host: str, port: int, workers: int | None, *, examples: bool
) -> int:
    """Serve until SIGINT or SIGTERM. Returns the exit status."""
    database, broker = Database(settings), Broker(settings)
    if settings.broker_url is None:
        migrate(database)
    else:
        _has_schema(database)  # if it is down, /readyz says so
    url = _start_api(database, broker, host, port)
    if examples:
        from biasvar.cli.tour import run_examples

        _in_background(run_examples, database, broker, url)
    if settings.broker_url is None:
        from biasvar_worker.worker import run_worker

        return run_worker(database, broker, workers)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    stop.wait()
    return 0


def launch_worker(settings: Settings, concurrency: int | None) -> int:
    """Work until SIGINT or SIGTERM. Returns the exit status."""
    if settings.broker_url is None:
        raise SettingError(
            "a worker needs BIASVAR_BROKER_URL; without a broker, `biasvar serve` does the work"
        )
    from biasvar_worker.worker import run_worker

    database, broker = Database(settings), Broker(settings)
    while not _has_schema(database):
        time.sleep(2)
    return run_worker(database, broker, concurrency)


def _has_schema(database: Database) -> bool:
    """False if the database cannot be asked. A wrong schema raises `SchemaError`."""
    try:
        check_schema(database)
    except UnavailableError as error:
        log.warning(str(error))
        return False
    return True


def _start_api(database: Database, broker: Broker, host: str, port: int) -> str:
    """Serve on threads that end with the process. Returns the address."""
    from biasvar_service.app import create_app
    from biasvar_service.server import create_server
    from biasvar_service.webhooks import deliver_webhooks

    app = create_app(database, broker, host=host)
    try:
        server = create_server(app, host, port, database.settings.limits)
    except (OSError, ValueError) as error:
        raise SettingError(
            f"cannot listen on {host} port {port}: {error}; choose another --host or --port"
        ) from None
    _in_background(server.run)
    _in_background(deliver_webhooks, database, threading.Event())
    url = f"http://{f'[{host}]' if ':' in host else host}:{server.getsockname()[1]}"
    click.echo(f"biasvar is serving on {url}")
    return url


def _in_background(function: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()
