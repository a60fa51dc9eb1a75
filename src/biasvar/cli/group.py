"""The group of commands. Each is imported only when it runs, so that `--help` is instant."""

import atexit
import gc
import pkgutil
from typing import Any, NamedTuple

import click

from biasvar.client.printable import printable
from biasvar.core.errors import BiasvarError, suggestion

INTERRUPTED = 130

_EXIT_CODES = {
    "invalid_spec": 2,
    "limit_exceeded": 2,
    "invalid_data": 2,
    "invalid_parameter": 2,
    "too_large": 2,
    "not_found": 3,
    "conflict": 4,
    "not_comparable": 4,
    "idempotency_key_reused": 4,
    "unavailable": 5,
    "internal_error": 5,
    "rate_limited": 5,
    "queue_full": 5,
    "unauthorized": 6,
    "forbidden": 6,
}


class _Entry(NamedTuple):
    section: str
    target: str
    summary: str


_HERE, _CLIENT, _OPERATOR = "Without a server", "With a server", "Running a server"

_COMMANDS = {
    "run": _Entry(_HERE, "run:run", "Run a spec or a data file on this machine."),
    "submit": _Entry(_CLIENT, "remote:submit", "Send a spec or a data file to be run."),
    "list": _Entry(_CLIENT, "remote:list_", "List experiments, newest first."),
    "show": _Entry(_CLIENT, "remote:show", "Show an experiment and its results."),
    "compare": _Entry(_CLIENT, "remote:compare", "Rank experiments by their best settings."),
    "cancel": _Entry(_CLIENT, "remote:cancel", "Stop an experiment and keep what it finished."),
    "export": _Entry(_CLIENT, "remote:export", "Write results as CSV, JSON or an HTML report."),
    "serve": _Entry(_OPERATOR, "serve:serve", "Start the API and the web pages."),
    "worker": _Entry(_OPERATOR, "serve:worker", "Start a worker on the broker and database."),
    "migrate": _Entry(_OPERATOR, "serve:migrate", "Bring the database to the current schema."),
    "token": _Entry(_OPERATOR, "token:token", "Create, list and revoke access tokens."),
}


def _spare_the_collector() -> None:
    """Libraries load a few hundred thousand lasting objects. Searching those for cycles, as they
    load and again at exit, would be a quarter of a short command's time."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"no command is named {cmd_name!r}; {suggestion(cmd_name, _COMMANDS)}")
        _spare_the_collector()
        command: click.Command = pkgutil.resolve_name(f"biasvar.cli.{_COMMANDS[cmd_name].target}")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section in (_HERE, _CLIENT, _OPERATOR):
            with formatter.section(section):
                formatter.write_dl(
                    [(name, e.summary) for name, e in _COMMANDS.items() if e.section == section]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BiasvarError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(_EXIT_CODES.get(error.code, 1))
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="biasvar")
def main() -> None:
    """Split a model's error into noise, bias² and variance, and pick its setting.

    \b
    To start with:
      biasvar run DATA.csv --target COLUMN
    """
