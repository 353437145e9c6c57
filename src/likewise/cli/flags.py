"""A command's options, from the groups that declare them."""

import shlex
from collections.abc import Callable
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import click

from likewise.errors import InputError, listing

FILE = click.Path(path_type=Path)
Decorator = Callable[[Any], Any]
SHORT = {"output": ["-o", "--output"], "n": ["-n"], "for_": ["--for", "for_"]}


def of(*groups: Any, without: tuple[str, ...] = ()) -> Decorator:
    """An option that the user leaves out is None or empty, so that defaults live only in the groups."""

    def apply(command: Any) -> Any:
        declared = {
            one.name: one for group in groups for one in fields(group) if one.metadata and one.name not in without
        }
        for name, one in reversed(declared.items()):
            settings = dict(one.metadata)
            if one.default and one.default is not MISSING:
                settings["help"] = f"{settings['help'][:-1]} [{one.default}]."
            if settings["metavar"] in ("FILE", "DIR"):
                settings["type"] = FILE
            command = click.option(*SHORT.get(name, [f"--{name.replace('_', '-')}"]), **settings)(command)
        return command

    return apply


def output(help_text: str, metavar: str = "FILE") -> Decorator:
    return click.option(*SHORT["output"], type=FILE, required=True, metavar=metavar, help=help_text)


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value != ()}


def add_help_all(command: click.Command) -> None:
    """Every command takes it. Only one that hides some options lists it."""
    hides = any(isinstance(option, click.Option) and option.hidden for option in command.params)
    settings: dict[str, Any] = {"is_flag": True, "is_eager": True, "expose_value": False, "callback": _show_all}
    command.params.append(click.Option(["--help-all"], help="Show every option.", hidden=not hides, **settings))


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


def command_line(argument: Path, **options: Any) -> str:
    """The rest of a command that can be pasted into a shell."""
    words = [str(argument)]
    for name, value in given(options).items():
        for some in [value] if name == "pair" else [[one] for one in value] if isinstance(value, tuple) else [[value]]:
            words += [f"--{name}", *map(str, some)]
    return shlex.join(words)
