"""The result file, the labels and the summary of a command. Only the root writes."""

import argparse
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpiclope.core.errors import InputError
from mpiclope.core.paths import (
    STANDARD_STREAM,
    Hdf5Output,
    check_outputs,
    default_output,
    print_text,
    save_as_new,
)
from mpiclope.core.text import printable

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks

_LABELS_HEADER = re.compile(r"[^,\t]*[,\t]cluster([,\t](name|score|unseen|surprise|distance))*")


def add_arguments(parser: argparse.ArgumentParser, row: str) -> None:
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=Path, metavar="RUN.h5", help="(default: a new file, named after the input)")
    add("--labels", metavar="OUT.csv", help=f"each {row}'s cluster, as CSV or .parquet; - is standard output")
    parser.set_defaults(suffix=".h5")  # what ends the result file's name if -o gives none


def result_path(args: argparse.Namespace) -> Path | None:
    """Where the result file would go now. A command that writes none has no suffix."""
    return args.suffix and (args.output or default_output(args.inputs[0], args.suffix))


def check(args: argparse.Namespace, also_read: Any = None, checkpoint: Any = None) -> None:
    """Refuses, before the work starts, any output that could not be written or would cost the user a file."""
    from mpiclope.records.labels import check_labels_name

    result = result_path(args)
    if STANDARD_STREAM in (str(result), str(checkpoint)):
        raise InputError("HDF5 cannot go to standard output: name a file (only --labels can be -)")
    kind = "run" if args.command == "fit" else args.command
    written = Hdf5Output(result, kind), args.labels, Hdf5Output(checkpoint, "checkpoint")
    check_outputs(written, filter(None, [*args.inputs, also_read]), _has_only_labels)
    check_labels_name(args.labels)


def _has_only_labels(path: Path) -> bool:
    """Whether its columns are those of a labels file, which leaves no room for data."""
    from pyarrow import ArrowException, parquet
    from xopen import xopen

    try:
        with xopen(path, "rb", threads=0) as file:
            first_line = file.readline(4096).decode(errors="replace")
        names = ",".join(parquet.read_schema(path).names) if first_line.startswith("PAR1") else first_line
    except (OSError, EOFError, ArrowException):
        return False
    return bool(_LABELS_HEADER.fullmatch(names.rstrip("\n")))


def deliver(
    ranks: "Ranks",
    args: argparse.Namespace,
    summary: Iterable[str],
    blocks: Callable[[], Iterable[Any]],
    save: Callable[[Path, Iterator[Any]], None] | None = None,
    once_saved: Callable[[], None] = lambda: None,
) -> None:
    """Collective. Every output is tried, whatever became of the others.

    Each rank's `blocks` gives the `LabelledRows` of its own rows, and is called once for each file. The root
    hands those of all ranks to `save`. All ranks then go through the `summary`, which may be collective.
    """
    from mpiclope.records.labels import write_labels

    written, failures, is_saved = [], [], False

    def save_result(everyones: Iterator[Any]) -> None:
        nonlocal is_saved
        assert save
        if args.output:
            save(args.output, everyones)
        written.append(
            args.output or save_as_new(lambda path: save(path, everyones), args.inputs[0], args.suffix)
        )
        is_saved = True

    def save_labels(everyones: Iterator[Any]) -> None:
        write_labels(args.labels, everyones)
        written.extend([] if args.labels == STANDARD_STREAM else [args.labels])

    for is_wanted, write in (save, save_result), (args.labels, save_labels):
        try:
            if is_wanted:
                ranks.stream_to_root(blocks(), write)
        except InputError as failure:
            failures.append(failure)
    lines = list(summary) if save or not failures else []  # with no result, there is nothing to sum up
    if is_saved:
        once_saved()
    ranks.on_root(lambda: conclude(args, lines, written, failures))


def conclude(
    args: argparse.Namespace, summary: list[str], written: list[Any], failures: list[InputError]
) -> None:
    wrote = [f"wrote {' and '.join(map(str, written))}"] if written else []
    text = "\n".join(map(printable, [*summary, *wrote]))
    try:
        if text and args.labels == STANDARD_STREAM:
            print(text, file=sys.stderr)
        elif text:
            print_text(text)
    except InputError as failure:
        failures.append(failure)
    if failures:
        raise InputError("; ".join(map(str, [*failures, *wrote])))
