import re

import click

from biasvar.cli import main
from tests.cli.invoking import biasvar


def test_help_lists_every_command_and_each_has_its_own_help():
    names = re.findall(r"^  ([a-z]+)  ", biasvar("--help").stdout, re.MULTILINE)
    assert names == main.list_commands(click.Context(main))
    for name in names:
        assert f" {name} [OPTIONS]" in biasvar(f"{name} --help").stdout


def test_a_misspelt_command_gets_a_suggestion():
    assert "did you mean 'submit'?" in biasvar("sumbit", code=2).stderr


def test_an_error_is_one_line_without_control_characters():
    outcome = biasvar("run 'no\x1b[2J\nsuch.json'", code=3)
    assert outcome.stdout == ""
    assert outcome.stderr.startswith(r"Error: no\x1b[2J\nsuch.json cannot be read")
    assert outcome.stderr.count("\n") == 1
