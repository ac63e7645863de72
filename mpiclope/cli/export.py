"""`mpiclope export`: a run's clusters as a table, its labels, and a model without its rows."""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mpiclope.cli import level
from mpiclope.core.errors import InputError
from mpiclope.core.paths import STANDARD_STREAM, Hdf5Output, check_outputs

if TYPE_CHECKING:
    from mpiclope.data.labelled import LabelledRows
    from mpiclope.report.run.view import RunView

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="RUN.h5", help="a run that fit wrote")
    add = parser.add_argument_group(
        "output", "A table is CSV or .parquet; - is standard output."
    ).add_argument
    add("--clusters", metavar="OUT.csv", help="a row for each cluster: its name, size and profiles")
    add("--labels", metavar="OUT.csv", help="each fitted row's cluster and its name")
    add(
        "--beside",
        nargs="+",
        metavar="INPUT",
        help="with --labels: the fitted input, whose columns come first",
    )
    add(
        "--model",
        type=Path,
        metavar="OUT.h5",
        help="a file that predicts, and holds no labels or identifiers",
    )
    add("--oddest", type=int, metavar="N", help="with --beside: only the N rows that fit the clusters worst")
    level.add_sorting(parser)
    level.add_arguments(parser)


def run_on_root(args: argparse.Namespace) -> None:
    from mpiclope.records.labels import table_part, write_labels, write_parts
    from mpiclope.records.run import Run
    from mpiclope.report.run.frame import clusters_table
    from mpiclope.report.run.view import RunView

    _check(args)
    view = RunView(Run.load(args.file, rows=bool(args.clusters)), **level.given(args, args.file))
    sources = [source.name for source in view.run.input.sources if source.name != STANDARD_STREAM]
    read = [args.file, *sources, *(args.beside or ()), *filter(None, [args.names])]
    check_outputs([args.clusters, args.labels, Hdf5Output(args.model, "run")], read)
    _spare_run(args.model)
    # Whatever can be refused is settled before the first file is written.
    table = args.clusters and clusters_table(view, args.sort)
    blocks = args.labels and _named(view, _rows(args, view))
    if args.labels:
        write_labels(args.labels, blocks)
    if args.clusters:
        write_parts(args.clusters, iter([table_part(args.clusters, table)]))
    if args.model:
        view.run.as_model().save(args.model)
    outputs = args.clusters, args.labels, args.model
    if written := [str(output) for output in outputs if output not in (None, STANDARD_STREAM)]:
        log.info("wrote %s", " and ".join(written))


def _check(args: argparse.Namespace) -> None:
    from mpiclope.records.labels import check_labels_name

    if not (args.clusters or args.labels or args.model):
        raise InputError("say what to export: --clusters OUT.csv, --labels OUT.csv or --model OUT.h5")
    for option, needed in ("beside", "labels"), ("oddest", "beside"), ("sort", "clusters"):
        if getattr(args, option) is not None and not getattr(args, needed):
            raise InputError(f"--{option} goes with --{needed}")
    if args.clusters == args.labels == STANDARD_STREAM or str(args.model) == STANDARD_STREAM:
        raise InputError("only one table can go to standard output, and no model: name a file")
    if args.oddest is not None and args.oddest < 1:
        raise InputError(f"--oddest must be at least 1, not {args.oddest}")
    if STANDARD_STREAM in (args.beside or ()):
        raise InputError("--beside reads its input twice, so it needs a file")
    check_labels_name(args.clusters)
    check_labels_name(args.labels)


def _spare_run(model: Path | None) -> None:
    """A model is a run without its rows, so it may replace only another model."""
    from mpiclope.core.files import open_hdf5

    if model and model.exists() and model.stat().st_size:
        with open_hdf5(model) as file:
            if len(file.get("labels", ())):
                raise InputError(f"cannot write {model}: it holds a run's labels, which a model lacks")


def _rows(args: argparse.Namespace, view: "RunView") -> "Iterator[LabelledRows]":
    """With the labels of the fit itself, whatever the level."""
    from mpiclope.records.run import stored_labels

    if not view.fitted.digest:
        raise InputError(f"{args.file} is a model, and holds no labels: `mpiclope predict` makes them")
    blocks = stored_labels(args.file, view.fitted.n_clusters)
    if not args.beside:
        return blocks
    from mpiclope.cli.beside import FittedInput

    fitted = FittedInput(args.beside, view.fitted, blocks)
    return fitted.oddest(args.oddest) if args.oddest else fitted.lines()


def _named(view: "RunView", blocks: "Iterator[LabelledRows]") -> "Iterator[LabelledRows]":
    import numpy as np

    from mpiclope.data.labelled import name_column

    tree, count = view.fitted.tree, view.run.n_clusters
    at_level = np.append(np.arange(count) if tree is None else tree.cut(count), -1).astype(np.int32)
    for block in blocks:
        labels = at_level[block.labels]
        yield block._replace(
            labels=labels, extras=name_column(labels, view.all_names) | dict(block.extras or {})
        )
