"""Parses the command line, starts MPI, and turns expected failures into one line."""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from mpiclope import __version__
from mpiclope.cli import memory
from mpiclope.core import launcher
from mpiclope.core.errors import InputError, Stop, running_out
from mpiclope.core.signals import signals

# Each is a module here with `add_arguments(parser)`, and either a collective `run(ranks, args)` or a local
# `run_on_root(args)`, for which MPI is not started. It imports what is heavy inside that function, so that
# `--help` stays quick.
COMMANDS = {
    "fit": "cluster a table or baskets",
    "show": "list a run's clusters and what sets each apart",
    "report": "write an HTML page for a run, a sweep or a study",
    "export": "write a run's clusters, its labels or its model to files",
    "predict": "label new data with a stored run",
    "sweep": "cluster at a range of repulsions",
    "kmeans": "cluster numeric data with k-means",
    "encode": "read an input once and store it as HDF5",
    "generate": "write seeded example data",
    "study": "time a grid of inputs and rank counts",
    "compile": "build every kernel now, so that no later command has to",
}
_OBJECTS_A_COLLECTION = 50_000  # with Python's 700, collecting garbage is a tenth of a small fit's time


class _Once(argparse.Action):
    """Stores a value. argparse's own action would let a second one replace the first without a word."""

    def __call__(
        self, parser: argparse.ArgumentParser, args: Any, value: Any, flag: str | None = None
    ) -> None:
        seen = vars(args).setdefault("given_once", set())
        if self.dest in seen:
            parser.error(f"{flag} takes one value, and was given twice")
        seen.add(self.dest)
        setattr(args, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="mpiclope", description="CLOPE clustering of tables and baskets, across MPI ranks.")
    parser.add_argument("--version", action="version", version=f"mpiclope {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in words[:1]:
            module = import_module(f"mpiclope.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=getattr(module, "run", partial(_on_root, module)))
            command.set_defaults(needs_mpi=hasattr(module, "run"))
    return parser.parse_args(words)


def _on_root(module: Any, ranks: Any, args: argparse.Namespace) -> None:
    ranks.on_root(lambda: module.run_on_root(args))


def main(words: Sequence[str] | None = None) -> int:
    """With no `words`, it takes the process for its own."""
    signals.speaks = launcher.is_first()  # until MPI is up
    if words is not None:
        return _run(words)
    _fill_closed_streams()
    signals.watch()
    gc.set_threshold(_OBJECTS_A_COLLECTION)  # most objects are imported code that never dies
    atexit.register(gc.freeze)
    try:
        return _run(sys.argv[1:])
    finally:
        signals.ignore()


def _run(words: Sequence[str]) -> int:
    speaks = signals.speaks
    try:
        args = parse(words)
        if not (args.needs_mpi or speaks):
            return 0
        fault = launcher.stdin_fault() if "-" in getattr(args, "inputs", ()) else None
        from mpiclope.core.mpi import Ranks, world

        ranks = world() if args.needs_mpi else Ranks()
        speaks = signals.speaks = ranks.is_root
        logging.basicConfig(format="%(message)s")
        logging.getLogger("mpiclope").setLevel(logging.INFO if speaks else logging.ERROR)
        with ranks.abort_on_failure(), running_out():
            if fault := ranks.broadcast_object(fault):
                ranks.refuse(fault)
            memory.bound(ranks, args)
            args.run(ranks, args)
    except Stop as stop:
        if speaks:
            print(f"mpiclope: {stop}", file=sys.stderr)
        return stop.exit_code
    return 0


def _fill_closed_streams() -> None:
    """Or the next file to be opened would take the stream's number. Input and output still fail."""
    for name, mode, flag in (
        ("stdin", "r", os.O_WRONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_WRONLY),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flag), mode))
