"""The `biasvar` command."""
