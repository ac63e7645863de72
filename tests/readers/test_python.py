"""Frames, arrays, lists and sparse matrices."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import as_csv, baskets, cells_of, digest_of, padded, sets_of, survey
from scipy import sparse

from mpiclope.core.errors import InputError
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.python import read_python

TEXT = as_csv(survey())
FRAME = pd.read_csv(io.StringIO(TEXT))
TABLES = {
    "pandas": lambda: FRAME,
    "objects": lambda: FRAME.astype(object),
    "nullable": lambda: FRAME.convert_dtypes(),
    "arrow-backed": lambda: FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda: FRAME.astype({"Size": pd.CategoricalDtype(list("XSML"))}),
    "polars": lambda: pl.read_csv(TEXT.encode()),
    "polars categorical": lambda: pl.read_csv(TEXT.encode()).cast({"Size": pl.Categorical}).lazy(),
    "arrow": lambda: pa.Table.from_batches(pa.table(FRAME).to_batches(25)),
    "records": lambda: FRAME.to_records(index=False),
    "dicts": lambda: FRAME.to_dict("records"),
    "object array": FRAME.to_numpy,
    "text array": lambda: np.array(survey()[1:]),
    "lists": lambda: survey()[1:],
    "tuples": lambda: FRAME.itertuples(index=False),
}


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_reads_as_its_file(read, monkeypatch, kind):
    expected = read(TEXT)
    monkeypatch.setattr("mpiclope.readers.datasets.THREADED_ROWS", 1)
    dataset = read_python(TABLES[kind]())
    assert (digest_of(dataset), dataset.codebook.values) == (digest_of(expected), expected.codebook.values)
    assert cells_of(dataset.identifiers[0]) == list(FRAME["Person"])
    assert digest_of(read_python(TABLES[kind](), known=expected.codebook)) == digest_of(expected)


@pytest.mark.parametrize(
    "make",
    [
        list,
        lambda rows: list(map(frozenset, rows)),
        lambda rows: (iter(row) for row in rows),
        lambda rows: list(map(np.array, rows)),
        pd.Series,
        pl.Series,
        lambda rows: pd.DataFrame({"key": range(len(rows)), "goods": rows}),
        lambda rows: pl.DataFrame({"key": range(len(rows)), "goods": rows}),
    ],
)
def test_every_kind_of_baskets(make):
    assert sets_of(read_python(make([*baskets(), []]))) == [*map(set, baskets()), set()]


def test_format_overrides_the_shape():
    rows, expected = baskets(), list(map(set, baskets()))
    as_baskets = ReadOptions(format="baskets")
    flags = pd.DataFrame([dict.fromkeys(row, True) for row in rows]).notna()
    for data in (
        padded(rows, None),
        pd.DataFrame(padded(rows, None)),
        flags,
        flags.astype(int),
        flags.to_dict("records"),
    ):
        assert sets_of(read_python(data, as_baskets)) == expected
    long = pd.DataFrame({"goods": rows}).explode("goods").reset_index()
    assert sets_of(read_python(long, ReadOptions(format="long"))) == expected
    assert sets_of(read_python([[1, 2], [2, 1]])) == [{"col1=1", "col2=2"}, {"col1=2", "col2=1"}]
    assert sets_of(read_python([{1, 2}, {2, 3}])) == [{"1", "2"}, {"2", "3"}]


def test_a_column_may_mix_types_and_kinds_of_missing():
    cells = [1, 1.0, "1", True, "a", 2.5, (1, 2), None, np.nan, pd.NA, pd.NaT, np.float32("nan"), "?", "None"]
    expected = ["1", "1", "1", "True", "a", "2.5", "(1, 2)", *[None] * 6, "None"]
    for data in (pd.DataFrame({"col1": cells}), [[cell] for cell in cells]):
        assert sets_of(read_python(data, ReadOptions("table"))) == [
            {f"col1={text}"} if text else set() for text in expected
        ]


def test_gaps_in_typed_columns():
    columns = {
        "i": [2**60 + 1, None],
        "f": [1.0, None],
        "b": [True, None],
        "s": ["x", None],
        "n": [None, None],
    }
    expected = [{f"i={2**60 + 1}", "f=1", "b=True", "s=x"}, set()]
    nullable = pd.DataFrame({name: pd.array(cells) for name, cells in columns.items()})
    for data in (pl.DataFrame(columns), pa.table(columns), nullable):
        assert sets_of(read_python(data)) == expected
    assert sets_of(read_python(np.ma.masked_equal([[1, 2]], 2))) == [{"col1=1"}]


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "i8", "u8", "f2", "f8", "?"])
def test_arrays_of_any_numbers(dtype):
    cells = np.array([[-128, 0, 1], [127, 5, 0], [127, 0, 101]]).astype(dtype)
    texts = (cells if dtype == "?" else np.vectorize(int, [object])(cells)).tolist()
    assert sets_of(read_python(cells)) == [
        {f"col{at}={cell}" for at, cell in enumerate(row, 1)} for row in texts
    ]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("file.csv", {}, "not str"),
        (None, {}, "not NoneType"),
        (["a b", "c"], {}, "split it first"),
        ([1, 2], {}, "not int"),
        (np.arange(3), {}, "2-D array"),
        (np.empty((3, 0)), {}, "no columns"),
        ([[1], [2, 3]], {"format": "table"}, "rows of one length"),
        ([[1], [2, 3]], {"format": "long"}, "rows of one length"),
        (sparse.eye_array(2), {"missing": "item"}, "read as baskets"),
        (sparse.csr_array(([1], [-1], [0, 1]), (1, 2)), {}, "damaged"),
        (sparse.csr_array(([1, 1], [0, 1], [0, 9, 2]), (2, 2)), {}, "damaged"),
    ],
)
def test_what_cannot_be_read_is_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        read_python(data, ReadOptions(**options))


def test_a_clean_matrix_is_not_copied():
    matrix = sparse.csr_array(np.eye(4, dtype=np.int8))
    assert np.shares_memory(read_python(matrix).transactions.items, matrix.indices)


ENTRIES = st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0, 1, -1, 2.5, np.nan])), max_size=6)


@given(st.lists(ENTRIES, min_size=1, max_size=5), st.sampled_from(["csr", "csc", "coo"]))
def test_zeros_duplicates_and_nan_in_a_matrix(rows, form):
    entries = [entry for row in rows for entry in row]
    starts = np.cumsum([0, *map(len, rows)])
    arrays = (
        np.array([value for _, value in entries], float),
        np.array([at for at, _ in entries], np.int32),
        starts,
    )
    matrix = sparse.csr_matrix(arrays, (len(rows), 5)).asformat(form)
    before = {name: array.tobytes() for name, array in vars(matrix).items() if isinstance(array, np.ndarray)}
    expected = [set(map(str, np.flatnonzero(np.nan_to_num(row)))) for row in matrix.toarray()]
    assert sets_of(read_python(matrix)) == expected
    assert before == {name: getattr(matrix, name).tobytes() for name in before}


def test_a_huge_matrix_has_items_only_for_its_used_columns():
    def matrix(*columns):
        return sparse.csr_array((np.ones(len(columns)), columns, [0, len(columns)]), (1, 2**40))

    fitted = read_python(matrix(5, 2**39))
    assert fitted.codebook.item_names == ["5", str(2**39)]
    again = read_python(matrix(7, 2**39), known=fitted.codebook)
    assert (again.transactions.items.tolist(), again.unseen.tolist()) == ([1], [1])


def test_a_later_matrix_must_be_as_wide_unless_the_vocabulary_grows():
    known = read_python(sparse.eye_array(2)).codebook
    assert sets_of(read_python(np.eye(2)[::-1], known=known)) == [{"1"}, {"0"}]
    with pytest.raises(InputError, match="3 columns, but the run was fitted on 2"):
        read_python(sparse.eye_array(3), known=known)
    grown = read_python(sparse.eye_array(3), known=known, grow=True)
    assert sets_of(read_python(sparse.eye_array(3), known=grown.codebook)) == [{"0"}, {"1"}, {"2"}]


@pytest.mark.parametrize(
    ("value", "message"), [(b"caf\xe9", "not UTF-8"), ("caf\udce9", "not valid Unicode")]
)
def test_a_value_that_is_no_text_is_refused(value, message):
    with pytest.raises(InputError, match=f"caf.*e9' is {message}"):
        read_python([{"tea", value}])
