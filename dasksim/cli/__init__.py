"""The command line. Commands are imported when they are run, so that ``--help`` is instant."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from dasksim import __version__
from dasksim.core import temporary
from dasksim.errors import DasksimError

# Each is the function of that name in the module of that name.
COMMANDS = {
    "demo": "Compare handwritten digits on a local cluster.",
    "pack": "Read files into a stored collection.",
    "info": "Describe a collection, or tell how far a run is.",
    "compare": "Compare two sets.",
    "pairwise": "Compare every set with every other.",
    "export": "Write a stored result as CSV, NumPy or Parquet.",
    "dendrogram": "Draw a stored result as a tree.",
    "map": "Draw a map of the sets, corrected for sample size.",
    "test": "Test whether groups of sets, or two sets, differ.",
    "nearest": "Find each set's nearest sets.",
    "hypercluster": "Reduce each set to a few weighted points.",
    "verify": "Check a store, and solve some of its pairs again with POT.",
}


class _Stopped(KeyboardInterrupt):
    """A signal to end, other than Ctrl-C. Its number is the argument."""


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Clean up after ``kill``, a batch system's time limit or a closed terminal as after Ctrl-C."""

    def stop(number: int, _frame: object) -> None:
        raise _Stopped(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and in_main_thread
        and signal.getsignal(number) == signal.SIG_DFL  # not, for one, under nohup
    ]
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


class Commands(click.Group):
    """Loads commands on demand, and turns a user's mistakes into one-line messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            hint = "".join(
                f" Did you mean {c!r}?" for c in get_close_matches(cmd_name, COMMANDS, 1)
            )
            ctx.fail(f"No such command {cmd_name!r}.{hint}")
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _stopping_on_signals():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except (DasksimError, OSError, MemoryError) as error:
            raise click.ClickException(str(error) or "out of memory") from error
        except KeyboardInterrupt as interrupt:
            # Everything is closed by now. Die of the signal, as shells expect; an ordinary exit
            # would also wait for the threads that are still solving.
            temporary.remove_all()
            number = interrupt.args[0] if isinstance(interrupt, _Stopped) else signal.SIGINT
            with suppress(OSError):  # the terminal may have gone
                click.echo(
                    " ".join(["\nInterrupted.", *getattr(interrupt, "__notes__", [])]), err=True
                )
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)


@click.group("sim", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dasksim")
def main() -> None:
    """Compare weighted point sets by exact optimal transport, on Dask.

    \b
    Examples:
      dasksim compare before.csv after.csv
      dasksim pack samples/ -o sets.zarr
      dasksim pairwise sets.zarr -o distances.csv
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name need not fit the locale's code page
        sys.stdout.reconfigure(errors="backslashreplace")
