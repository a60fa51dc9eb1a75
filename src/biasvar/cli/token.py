"""`biasvar token`: manages access tokens, in the service's own database."""

from contextlib import closing
from pathlib import Path

import click

from biasvar.cli.serve import data_dir_option
from biasvar.cli.terminal import print_lines, screen_width
from biasvar.client.printable import printable
from biasvar.client.summary import SummaryColumn
from biasvar.client.text_layout import table_lines
from biasvar.settings import Settings
from biasvar.store.database import Database
from biasvar.store.schema import open_database
from biasvar.store.tokens import create_token, list_tokens, revoke_token

_ACCESS = {"read": "read-only", "write": "read-write"}


@click.group()
def token() -> None:
    """Create, list and revoke access tokens.

    A service needs them unless it listens on loopback. Run this where the service runs, with
    the same settings. Changes take effect at once.
    """


@token.command()
@click.argument("name", default="unnamed")
@click.option("--read-only", is_flag=True, help="It can read, but not submit, change or delete.")
@data_dir_option
def create(name: str, read_only: bool, data_dir: Path | None) -> None:
    """Print a new token. NAME says whose it is."""
    with _database(data_dir) as database:
        made, secret = create_token(database, printable(name), "read" if read_only else "write")
    click.echo(f"Token {made.id} is {_ACCESS[made.scope]}. It is shown only now:", err=True)
    click.echo(secret)


@token.command("list")
@data_dir_option
def list_(data_dir: Path | None) -> None:
    """List the tokens, without their secrets."""
    with _database(data_dir) as database:
        found = list_tokens(database)
    if not found:
        click.echo("There are no tokens. Make one with `biasvar token create NAME`.")
        return
    columns = [
        SummaryColumn("id", [one.id for one in found], foldable=False),
        SummaryColumn("name", [one.name for one in found]),
        SummaryColumn("access", [_ACCESS[one.scope] for one in found], foldable=False),
        SummaryColumn("created (UTC)", [f"{one.created_at:%Y-%m-%d %H:%M}" for one in found]),
    ]
    print_lines(table_lines(columns, screen_width()))


@token.command()
@click.argument("token_id", metavar="ID")
@data_dir_option
def revoke(token_id: str, data_dir: Path | None) -> None:
    """Revoke the token that has this ID in `biasvar token list`."""
    with _database(data_dir) as database:
        revoke_token(database, printable(token_id))
    click.echo(f"Token {token_id} is revoked.")


def _database(data_dir: Path | None) -> closing[Database]:
    return closing(open_database(Settings.from_environment(data_dir=data_dir)))
