"""The `biasvar` command."""

from biasvar.cli.group import main

__all__ = ["main"]
