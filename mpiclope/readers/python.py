"""Reads data that is already in Python, under the plan that its file would get."""

from dataclasses import replace
from typing import Any

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Table
from mpiclope.data.dataset import Dataset
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.readers.datasets import to_dataset
from mpiclope.readers.encoded import renumbering
from mpiclope.readers.formats.objects import is_from, parse_object
from mpiclope.readers.formats.sparse import read_sparse
from mpiclope.readers.parallel.own_rows import agreed
from mpiclope.readers.plan import plan_reading
from mpiclope.readers.roles import with_stored


def read_python(
    data: Any,
    options: ReadOptions = NO_OPTIONS,
    *,
    known: Codebook | None = None,
    grow: bool = False,
    ranks: Ranks | None = None,
    row_weights: np.ndarray | None = None,
) -> Dataset:
    """Collective if `ranks` are given. Each then passes its own rows, or None. `data` is never written to.

    `known` and `grow` are as for `to_dataset`. `row_weights` are for the transactions that this rank gets.
    """
    ranks = ranks or Ranks()
    data = [] if data is None and ranks.size > 1 else data
    if any(ranks.allgather(is_from(data, "scipy.sparse", "sparray", "spmatrix"))):
        return _from_sparse(ranks, data, options, known, grow, row_weights)
    asked, options = options, ranks.together(lambda: with_stored(options, known))
    own = ranks.together(lambda: parse_object(data, options.format, bool(options.split)))
    own, sample = agreed(ranks, own)
    if isinstance(own, Table) and known is not None and known.matrix_width and asked.format is None:
        # The run was fitted on a sparse matrix, and this one is dense.
        return _from_sparse(ranks, np.asarray(data, float), asked, known, grow, row_weights)
    if isinstance(own, Table) and not (
        own.named or options.format or any(ranks.allgather(hasattr(data, "iloc")))
    ):
        options = replace(options, format="table")  # an array or lists of one length
    plan = ranks.from_root(lambda: plan_reading(sample, options, known))
    blocks = [ranks.together(lambda: plan.shaped(own))]
    if plan.options.format != "long":
        ranks.together(lambda: check_weights(row_weights, len(own)))
    dataset = to_dataset(ranks, blocks, plan, known, grow, row_weights)
    ranks.together(lambda: check_weights(row_weights, len(dataset)))
    return dataset


def check_weights(weights: np.ndarray | None, n_rows: int) -> None:
    if weights is not None and weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight must have the shape ({n_rows},), one for each label, not {weights.shape}"
        )


def _from_sparse(
    ranks: Ranks,
    matrix: Any,
    options: ReadOptions,
    known: Codebook | None,
    grow: bool,
    weights: np.ndarray | None,
) -> Dataset:
    dataset = read_sparse(ranks, matrix, options)
    width, fitted = dataset.codebook.matrix_width, None if known is None else known.matrix_width
    if not grow and fitted not in (None, width):
        ranks.refuse(f"the matrix has {width} columns, but the run was fitted on {fitted}")
    ranks.together(lambda: check_weights(weights, len(dataset)))
    dataset = ranks.together(lambda: renumbering(dataset.codebook, known, grow)(dataset))
    return dataset if weights is None else replace(dataset, row_weights=weights)
