"""Options that several commands share. Each reaches the Python API under the same name."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from likewise.errors import InputError, listing

FILE = click.Path(path_type=Path)
Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Only the options that the user set, so that defaults live in one place."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def files_named(options: dict[str, Any]) -> list[Path]:
    named = [*options.get("examples", ()), *options.get("source", ()), options.get("labels")]
    return [Path(name) for name in named if name and len(str(name)) < 250]


def _show_all(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        for option in ctx.command.params:
            if isinstance(option, click.Option):
                option.hidden = False
        click.echo(ctx.get_help())
        ctx.exit()


def refuse_repeats(command: click.Command) -> None:
    """Of two values for an option that takes one, click would keep the last without a word."""

    def only(_: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
        if len(set(values)) > 1:
            raise InputError(f"{option.opts[-1]} takes one value, but was given {listing(map(str, values))}. Keep one.")
        return values[0] if values else None

    for option in command.params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            option.multiple, option.callback = True, only


def rare(*names: str, **settings: Any) -> Decorator:
    return click.option(*names, hidden=True, **settings)


def output(help_text: str, metavar: str = "FILE") -> Decorator:
    return click.option("-o", "--output", type=FILE, required=True, metavar=metavar, help=help_text)


help_all = click.option(
    "--help-all", is_flag=True, is_eager=True, expose_value=False, callback=_show_all, help="Show every option."
)
texts = together(
    click.option("--text", multiple=True, metavar="COL", help="The text column [text]. Several are joined."),
    click.option("--pair", nargs=2, metavar="COL COL", help="Two texts whose relation is labelled."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option("--encoding", metavar="NAME", help="A text file's encoding, where the guess is wrong."),
)
missing = click.option("--missing", multiple=True, metavar="VALUE", help="Means 'not labelled', such as NA or -1.")
task = together(
    texts,
    missing,
    click.option("--entities", is_flag=True, help="Mark spans. --labels names their types."),
    click.option("--label", metavar="COL", help="The label column [label]. Rows with a value are examples."),
    click.option("--examples", type=FILE, multiple=True, metavar="FILE", help="More labelled rows. Later files win."),
    click.option("--source", type=FILE, multiple=True, metavar="FILE", help="Labelled rows from another domain."),
    click.option("--labels", metavar="A,B|FILE", help="All the labels, each optionally 'name: description'."),
    click.option("--instruction", metavar="TEXT", help="What the labels mean, in a sentence."),
    click.option("--where", multiple=True, metavar="COL=VALUE", help="Work only on these rows."),
    rare("--rename", multiple=True, metavar="OLD=NEW", help="Map a header of --examples or --source."),
)
effort = click.option("--effort", metavar="normal|high", help="high adds a second encoder: better, in twice the time.")
running = together(
    rare("--seed", type=int, metavar="N", help="For every random choice [0]."),
    rare("--no-cache", is_flag=True, help="Neither read nor write the cache."),
    rare("--device", metavar="NAME", help="cpu, cuda, cuda:1 ... [a GPU if there is one]"),
)
asking = together(
    click.option("--llm-rows", metavar="N|all", help="At most this many rows go to the LLM."),
    click.option("--base-url", metavar="URL", help="An OpenAI-compatible server. Its key is LIKEWISE_API_KEY."),
    rare("--concurrency", type=int, metavar="N", help="Requests in flight at once [8]."),
    rare("--context", type=int, metavar="TOKENS", help="The served model's window [4096]."),
    rare("--price-in", type=float, metavar="PRICE", help="Per million prompt tokens."),
    rare("--price-out", type=float, metavar="PRICE", help="Per million completion tokens."),
    rare("--max-tokens", type=int, metavar="N", help="Stop asking the server before this many tokens."),
    rare("--max-cost", type=float, metavar="MONEY", help="Stop asking the server before this cost."),
    rare("--set", multiple=True, metavar="KEY=VALUE", help="A method's own setting."),
)
ENCODER_HELP = "A sentence-transformers model or folder [all-mpnet-base-v2]."
LLM_HELP = "local, a hub name, a folder, none, or the server's model."


def command_line(argument: Path, **options: Any) -> str:
    """The rest of a command that can be pasted into a shell."""
    words = [str(argument)]
    for name, value in given(options).items():
        for some in [value] if name == "pair" else [[one] for one in value] if isinstance(value, tuple) else [[value]]:
            words += [f"--{name}", *map(str, some)]
    return shlex.join(words)
