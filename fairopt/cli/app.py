"""The `fairopt` command: its subcommands, and how each way of ending becomes an exit status.

Commands import what they need when they run, so that `--help`, `list` and `front` start fast.
"""

import os
import signal
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from fairopt.cli.output import say
from fairopt.errors import InputError, NoModelFound
from fairopt.progress import progress
from fairopt.threads import collect_seldom
from fairopt.version import __version__


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would let the last of an option's repeats win."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            takes_one = not option.multiple and not getattr(option, "is_flag", False)
            if takes_one and given.count(option) > 1:
                raise InputError(f"{option.opts[0]} is given more than once, but takes one value.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with progress(f"fairopt {self.name}"):
            return super().invoke(ctx)


app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
# Each is the function of that name in the module of that name.
_COMMANDS = "init run list front select predict check report compare audit reproduce ui sync delete"
for _name in _COMMANDS.split():
    _own = "list_studies" if _name == "list" else _name
    app.command(_name, cls=_Command)(resolve_name(f"fairopt.cli.{_own}:{_own}"))


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find the accuracy-fairness front of a yes/no model. Try: fairopt run adult"""
    if context.invoked_subcommand is None:
        print(f"fairopt {__version__}" if version else context.get_help())


def invoke(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        return int(app(list(arguments), prog_name="fairopt", standalone_mode=False) or 0)
    except KeyboardInterrupt, typer.Abort:
        return 130
    except typer.TyperException as mistake:
        say(f"Error: {' '.join(mistake.format_message().split())}")
        return 2
    except InputError as mistake:
        say(f"Error: {mistake}")
        return 2
    except NoModelFound as outcome:
        say(str(outcome))
        return 3
    except OSError as error:
        say(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}")
        is_mistake = FileNotFoundError | FileExistsError | IsADirectoryError | NotADirectoryError
        return 2 if isinstance(error, is_mistake | PermissionError) else 1


def main() -> None:
    # OpenMP's threads spin long as they wait, which all but stops training on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    collect_seldom()
    received = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        status = invoke(sys.argv[1:])
    except BaseException:
        # A library may turn the interrupt into an error of its own, or swallow it.
        if not received:
            raise
    if received:
        say("Interrupted. What was finished is kept; the same command continues from there.")
    sys.exit(130 if received else status)
