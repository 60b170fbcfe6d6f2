"""The `rankshift` command: arguments and printing."""

from rankshift_assets.cli.commands import main

__all__ = ["main"]
