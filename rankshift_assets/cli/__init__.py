"""The `rankshift` command, which parses arguments and prints results. The work is done in other packages."""

from rankshift_assets.cli.commands import main

__all__ = ["main"]
