"""The ``tefd`` command. Each subcommand is a module that imports heavy libraries only when run."""

import atexit
import gc
import sys
from glob import glob
from importlib import import_module
from io import TextIOWrapper
from itertools import pairwise
from typing import Any

import click

from tefd_bayes import __version__
from tefd_bayes._shared.errors import InputError
from tefd_bayes.cli.reading import flags_only

COMMANDS = ["demo", "check", "changes", "fit", "diagnose", "explain", "learn", "accept"]
COMMANDS += ["watch", "fleet", "evaluate", "reproduce"]
_TEXT_OPTIONS = ["--ignore", "--input", "--keep", "--notify", "--rename", "--running", "--sensor"]
_TEXT_OPTIONS += ["--remark"]


class _Failure(click.ClickException):
    exit_code = 2


class _Tefd(click.Group):
    def main(self, args: Any = None, *more: Any, **settings: Any) -> Any:
        if args is None and sys.platform == "win32":
            args = _with_files_found(sys.argv)
        return super().main(args, *more, **settings)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"{__name__}.commands.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, TextIOWrapper):  # Windows pipes use a code page that lacks σ
            sys.stdout.reconfigure(encoding="utf-8")
        gc.set_threshold(100_000)  # the libraries' imports would set off hundreds of collections
        atexit.register(gc.freeze)  # and their objects need no search at exit
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on it
        except (InputError, OSError) as error:
            raise _Failure(flags_only(str(error))) from error


def _with_files_found(command: list[str]) -> list[str]:
    """Expand *.csv, which Windows leaves to us. Click would expand a pattern of tags as well."""
    found = []
    for before, word in pairwise(command):
        found += (before not in _TEXT_OPTIONS and sorted(glob(word))) or [word]  # noqa: PTH207
    return found


@click.group(cls=_Tefd, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tefd")
def main() -> None:
    """Find out from sensor history whether something is wrong, since when, where and why."""
