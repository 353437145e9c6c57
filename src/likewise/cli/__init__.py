"""The `likewise` command. It imports no model code until a job has passed its checks."""

from likewise.cli.main import main

__all__ = ["main"]
