"""Runs the command in the test's own process."""

import json
import shlex

from click.testing import CliRunner

from biasvar.cli import main


def biasvar(line, code=0):
    """The outcome of a command line, which must end with the exit `code`."""
    outcome = CliRunner(catch_exceptions=False).invoke(
        main, shlex.split(line), env={"COLUMNS": "80"}
    )
    assert outcome.exit_code == code, outcome.output
    return outcome


def document_of(line):
    return json.loads(biasvar(f"{line} --json").stdout)
