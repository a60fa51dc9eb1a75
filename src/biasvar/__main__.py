"""`python -m biasvar` is the `biasvar` command."""

from biasvar.cli import main

if __name__ == "__main__":
    main(prog_name="biasvar")
