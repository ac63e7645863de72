"""Each reader at a small and a large size, beside the bare parser of its format.

`python -m benchmarks.readers [WORD...]` times the inputs whose names have any of the words.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xlsxwriter
from pyarrow import csv, parquet
from python_calamine import CalamineWorkbook
from scipy.sparse import csr_array

from benchmarks.timing import best_seconds, command_cost, print_table
from mpiclope import generate
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.files import read_files
from mpiclope.readers.python import read_python

SIZES = (8_000, 1_000_000)
CENSUS_ROWS = 2_458_285
WORKBOOK_ROWS = 100_000  # writing a million takes minutes

Work = Callable[[], object]
Case = tuple[int, Work, str, Work | None]  # rows, our reader, the peer's name, the peer


class Inputs:
    """Each public method makes one input, and returns its `Case`."""

    def __init__(self, folder: Path, rows: int) -> None:
        self.folder, self.rows = folder, rows

    def csv_of_68_codes(self) -> Case:
        return self._csv(self._generated("census", "census.csv"))

    def csv_of_10_words(self) -> Case:
        return self._csv(self._generated("shoppers", "shoppers.csv"))

    def csv_of_words_and_measures(self) -> Case:
        random, table = np.random.default_rng(0), self._shoppers()
        table = table.append_column("age", [random.integers(18, 90, self.rows)])
        table = table.append_column("spend", [random.lognormal(5, 1, self.rows).round(2)])
        table = table.append_column("income", [random.integers(5_000, 200_000, self.rows)])
        csv.write_csv(table, path := self.folder / "measures.csv")
        return self._csv(path)

    def csv_gzipped(self) -> Case:
        return self._csv(self._generated("shoppers", "shoppers.csv.gz"))

    def csv_long_of_3_columns(self) -> Case:
        return self._long({})

    def csv_long_of_8_columns(self) -> Case:
        shoppers = self._shoppers()
        prices = np.random.default_rng(0).lognormal(1, 1, self.rows).round(2)
        return self._long({"price": prices} | {name: shoppers[name] for name in shoppers.column_names[1:5]})

    def _long(self, more: dict[str, object]) -> Case:
        baskets = generate.baskets(self.rows // 6)
        keys = np.repeat(np.arange(len(baskets)), baskets.lengths)[: self.rows]
        products = [f"product {item}" for item in baskets.items[: self.rows]]
        table = pa.table({"invoice": keys, "product": products, "quantity": keys % 7} | more)
        csv.write_csv(table, path := self.folder / "long.csv")
        options = ReadOptions(basket="invoice", item="product")
        return len(keys), lambda: read_files([path], options), "pyarrow.csv", lambda: csv.read_csv(path)

    def baskets_fimi(self) -> Case:
        return self._lines(self._generated("baskets", "baskets.dat"), " ")

    def baskets_ragged_csv(self) -> Case:
        text = self._generated("baskets", "baskets.dat").read_text()
        (path := self.folder / "baskets.csv").write_text(
            "item " + text.replace(" ", ",item ").replace("\n", "\nitem ")[:-5]
        )
        return self._lines(path, ",")

    def arff_dense(self) -> Case:
        table = self._shoppers().drop(["customer"])
        header = [
            f"@attribute {name} {{{str(table[name].unique().to_pylist())[1:-1]}}}\n"
            for name in table.column_names
        ]
        csv.write_csv(table, plain := self.folder / "quoted.csv", csv.WriteOptions(include_header=False))
        text = plain.read_text().replace('"', "'")
        (path := self.folder / "dense.arff").write_text(f"@relation shoppers\n{''.join(header)}@data\n{text}")
        return self.rows, lambda: read_files([path]), "pyarrow.csv, as CSV", lambda: csv.read_csv(plain)

    def arff_sparse(self) -> Case:
        text = self._generated("baskets", "baskets.dat").read_text()
        header = "".join(f"@attribute w{item} {{0,1}}\n" for item in range(20_000))
        rows = "{" + text.replace(" ", " 1,").replace("\n", " 1}\n{")[:-1]
        (path := self.folder / "sparse.arff").write_text(f"@relation words\n{header}@data\n{rows}")
        return self._lines(path, ",")

    def parquet(self) -> Case:
        parquet.write_table(self._shoppers(), path := self.folder / "shoppers.parquet")
        return self.rows, lambda: read_files([path]), "pyarrow.parquet", lambda: parquet.read_table(path)

    def xlsx(self) -> Case:
        table = self._shoppers()[:WORKBOOK_ROWS]
        with xlsxwriter.Workbook(path := self.folder / "shoppers.xlsx") as book:
            sheet = book.add_worksheet()
            for at, name in enumerate(table.column_names):
                sheet.write_column(0, at, [name, *table[name].to_pylist()])

        def calamine() -> object:
            return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()

        return len(table), lambda: read_files([path]), "python-calamine", calamine

    def encoded_hdf5(self) -> Case:
        path = self._generated("census", "census.h5")

        def plain() -> object:
            with h5py.File(path) as file:
                return file["items"][:].astype(np.int32)

        return self.rows, lambda: read_files([path]), "h5py", plain

    def pandas_frame(self) -> Case:
        frame = self._shoppers().to_pandas()
        return (
            self.rows,
            lambda: read_python(frame),
            "factorize",
            lambda: [pd.factorize(frame[name]) for name in frame],
        )

    def polars_frame(self) -> Case:
        frame = pl.DataFrame(self._shoppers())
        return (
            self.rows,
            lambda: read_python(frame),
            "cast to Categorical",
            lambda: frame.cast(pl.Categorical),
        )

    def numpy_codes(self) -> Case:
        cells = generate.census_like(self.rows).items.reshape(self.rows, -1) % 10
        return self.rows, lambda: read_python(cells), "", None

    def numpy_words(self) -> Case:
        cells = self._shoppers().drop(["customer"]).to_pandas().to_numpy(str)
        return self.rows, lambda: read_python(cells), "", None

    def list_of_baskets(self) -> Case:
        baskets = generate.baskets(self.rows)
        items = np.array([f"item {item}" for item in range(baskets.n_items)], object)[baskets.items].tolist()
        rows = [items[start:end] for start, end in pairwise(baskets.starts.tolist())]
        return self.rows, lambda: read_python(rows), "set of each", lambda: sum(map(len, map(set, rows)))

    def sparse_matrix(self) -> Case:
        rows = generate.census_like(self.rows, columns=22)
        matrix = csr_array((np.ones(len(rows.items), np.int8), rows.items, rows.starts.astype(np.int32)))
        return self.rows, lambda: read_python(matrix), "copy", matrix.copy

    def _generated(self, kind: str, name: str) -> Path:
        if not (path := self.folder / name).exists():
            generate.write(kind, path, self.rows)
        return path

    def _shoppers(self) -> pa.Table:
        return csv.read_csv(self._generated("shoppers", "shoppers.csv"))

    def _csv(self, path: Path) -> Case:
        return self.rows, lambda: read_files([path]), "pyarrow.csv", lambda: csv.read_csv(path)

    def _lines(self, path: Path, separator: str) -> Case:
        def split() -> int:
            with path.open() as lines:
                return sum(len(line.split(separator)) for line in lines)

        return self.rows, lambda: read_files([path]), "str.split of each line", split


def measure(folder: Path, words: list[str]) -> Iterator[list[object]]:
    def is_wanted(name: str) -> bool:
        return not name.startswith("_") and (not words or any(word in name for word in words))

    for name in filter(is_wanted, vars(Inputs)):
        for size in SIZES:
            (folder / str(size)).mkdir(exist_ok=True)
            rows, ours, peer_name, peer = getattr(Inputs(folder / str(size), size), name)()
            budget = 0.2 if size == SIZES[0] else 1.0
            seconds, peer_seconds = best_seconds(ours, budget), peer and best_seconds(peer, budget)
            versus = [peer_name, peer_seconds, peer_seconds / seconds] if peer_seconds else ["", "", ""]
            yield [name.replace("_", " "), rows, seconds, *versus, ""]
    if is_wanted("census size"):
        generate.write("census", path := folder / "full.csv", CENSUS_ROWS)
        seconds, peer_seconds = (
            best_seconds(lambda: read_files([path]), 4),
            best_seconds(lambda: csv.read_csv(path), 4),
        )
        yield [
            "census size csv",
            CENSUS_ROWS,
            seconds,
            "pyarrow.csv",
            peer_seconds,
            peer_seconds / seconds,
            "",
        ]
        cost = command_cost("encode", path, "-o", folder / "full.h5")
        yield [
            "census size, the whole `encode` command",
            CENSUS_ROWS,
            cost.seconds,
            "",
            "",
            "",
            cost.megabytes,
        ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        header = ["Input", "Rows", "Seconds", "Peer", "Peer's seconds", "Speed against peer", "Peak MB"]
        print_table(header, measure(Path(temporary), sys.argv[1:]))
