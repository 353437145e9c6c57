"""The group of commands, and how failures become exit statuses."""

import atexit
import gc
import io
import sys
from typing import Any

import click

from likewise import progress
from likewise.cli.cache import cache
from likewise.cli.check import check
from likewise.cli.compare import compare
from likewise.cli.discover import discover
from likewise.cli.evaluate import evaluate
from likewise.cli.flags import add_help_all, refuse_repeats
from likewise.cli.label import label
from likewise.cli.predict import predict
from likewise.cli.report import report
from likewise.cli.review import review
from likewise.cli.shares import shares
from likewise.cli.sheets import audit, pick
from likewise.errors import InputError, WorkError
from likewise.remarks import collecting


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        # Imports and tables make millions of lasting objects. Scanning them for cycles costs a tenth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a label's letters
            sys.stdout.reconfigure(errors="backslashreplace")
        with progress.shown(), collecting():
            try:
                return super().invoke(ctx)
            except (InputError, WorkError) as error:
                progress.say(f"Error: {error}")
                ctx.exit(2 if isinstance(error, InputError) else 1)
            except MemoryError:
                progress.say("Error: out of memory. Close other programs, or split the table.")
                ctx.exit(1)
            except KeyboardInterrupt:
                progress.say("Stopped. The same command goes on from whatever is in the cache.")
                ctx.exit(1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="likewise", message="likewise %(version)s")
def main() -> None:
    """Label a few rows of a table of texts; likewise labels the rest.

    \b
    Start with a table that has a `text` column and a partly filled `label` column:
      likewise label tickets.csv -o labelled.csv
    """


add_help_all(main)
for command in (label, discover, pick, review, audit, evaluate, shares, check, report, predict, compare, cache):
    refuse_repeats(command)
    add_help_all(command)
    main.add_command(command)
