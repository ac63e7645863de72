"""The fitted input, read again so that `export` can put the labels beside its own columns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.memory import Memory
from mpiclope.core.mpi import Ranks
from mpiclope.core.text import counted, listed
from mpiclope.data.arrays import text_array, to_arrow
from mpiclope.data.columns import Column, Table, find_column
from mpiclope.data.labelled import LabelledRows
from mpiclope.data.rows import JobRows
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.readers.carried import classes
from mpiclope.readers.encoded import is_encoded
from mpiclope.readers.files import own_columns, read_files
from mpiclope.readers.paths import find_files
from mpiclope.records import version_1
from mpiclope.records.run import Run
from mpiclope.report.run.traits import Contrasts
from mpiclope.report.run.words import Words

_OF_THE_FILE = ("header", "separator", "skip_rows", "header_rows")  # `predict` takes these from each new file


class FittedInput:
    """It refuses any other input, even the same rows in another order: they would get each other's labels."""

    def __init__(self, paths: Sequence[str], run: Run, stored: Iterable[LabelledRows]) -> None:
        self._paths, self._run = paths, run
        self._labels = np.concatenate([block.labels for block in stored])
        as_fitted = ReadOptions(**{name: getattr(run.codebook.options, name) for name in _OF_THE_FILE})
        self._options = NO_OPTIONS if is_encoded(find_files(Ranks(), paths)) else as_fitted
        self._dataset = read_files(paths, self._options, known=run.codebook)
        rows = JobRows.of(Ranks(), self._dataset.transactions)
        if rows.digest != run.digest and version_1.digest(rows) != run.digest:
            cause = "its values or their order differ"
            if len(rows) != len(self._labels):
                cause = f"it has {counted(len(rows), 'row')} to label, not {len(self._labels):,}"
            raise InputError(
                f"{listed(paths, 2)} is not the input that the run was fitted on: {cause}. "
                "`mpiclope predict` labels other data"
            )

    def lines(self) -> Iterator[LabelledRows]:
        """Every line with its label. In the long format that is its basket's, or -1 if it has no key."""
        labels = np.append(self._labels, np.int32(-1))
        for table, rows in self._numbered_lines():
            yield LabelledRows(labels[rows], table.columns)

    def oddest(self, count: int) -> Iterator[LabelledRows]:
        """The lines of the transactions that fit the clusters worst, from the oddest down."""
        from mpiclope.prediction.predict import Predictor

        surprise = Predictor(self._run).predict(Ranks(), self._dataset, surprise=True).surprise
        assert surprise is not None
        chosen = np.argsort(-surprise, kind="stable")[: min(count, np.count_nonzero(self._labels >= 0))]
        places = np.full(len(surprise) + 1, -1)
        places[chosen] = np.arange(len(chosen))
        kept = []
        for table, rows in self._numbered_lines():
            lines = np.flatnonzero(places[rows] >= 0)
            kept.append((rows[lines], *(column.take(lines).cells().to_pylist() for column in table.columns)))
        found, *cells = (list(chain.from_iterable(parts)) for parts in zip(*kept, strict=True))
        order = np.argsort(places[found], kind="stable")
        own = [_column(name, texts).take(order) for name, texts in zip(table.names, cells, strict=True)]
        rows = np.array(found, int)[order]
        reasons = _column("", self._least_typical(chosen)).take(places[rows])
        extras: dict[str, np.ndarray | Column] = {"surprise": surprise[rows], "least_typical": reasons}
        yield LabelledRows(self._labels[rows], own, None, extras | {"row": rows + 1})

    def _least_typical(self, rows: np.ndarray) -> list[str]:
        """For each row, the items that are rarest in its cluster for how common they are overall."""
        contrasts, words = Contrasts(self._run.histograms, len(self._run.codebook)), Words(self._run.codebook)
        chosen = self._dataset.transactions[rows]
        return [
            ", ".join(words.items[item] for item in contrasts.least_typical(label, chosen[at : at + 1].items))
            for at, label in enumerate(self._labels[rows].tolist())
        ]

    def _numbered_lines(self) -> Iterator[tuple[Table, np.ndarray]]:
        """The input's own columns, some lines at a time, and the transaction of each line."""
        codebook, end = self._run.codebook, 0
        keys = [field.name for field in codebook.fields if field.role == "basket"]
        own = self._dataset.identifiers[: len(keys)]
        baskets = {
            key: row for row, key in enumerate(zip(*(c.cells().to_pylist() for c in own), strict=True))
        }
        for table in own_columns(self._paths, self._options, codebook) or self._listed_items():
            if keys and len(table):
                columns = [
                    classes(table.columns[find_column(key, table.names)], codebook.options) for key in keys
                ]
                yield table, _looked_up(columns, baskets)
            else:
                yield table, np.arange(end, end := end + len(table))

    def _listed_items(self) -> Iterator[Table]:
        """In place of columns: the identifiers, and the items in one cell."""
        import pyarrow.compute as pc

        dataset = self._dataset
        names, (between,) = text_array(dataset.codebook.item_names), text_array([", "])
        for block in Memory().slices(len(dataset)):
            rows = dataset.transactions[block]
            lists = pa.LargeListArray.from_arrays(to_arrow(rows.starts), names.take(to_arrow(rows.items)))
            items = Column("items", np.arange(len(rows)), pc.binary_join(lists, between), distinct=False)
            yield Table([*(column.take(block) for column in dataset.identifiers), items], named=True)


def _column(name: str, cells: Sequence[str | None]) -> Column:
    return Column(name, np.arange(len(cells)), text_array([""] * len(cells))).renamed(cells)


def _looked_up(keys: list[Column], baskets: dict[tuple[str, ...], int]) -> np.ndarray:
    """A run of lines with one key is looked up once."""
    changes = np.any([np.diff(key.codes, prepend=-2) for key in keys], axis=0)
    heads = zip(*(key.take(changes).cells().to_pylist() for key in keys), strict=True)
    return np.array([baskets.get(head, -1) for head in heads], int)[np.cumsum(changes) - 1]
