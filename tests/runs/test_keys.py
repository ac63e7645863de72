"""`keys_` has the cells of X themselves, also where their text would not give them back."""

from datetime import date

import pandas as pd
import pyarrow as pa
import pytest

from mpiclope import CLOPE


@pytest.mark.parametrize(
    "keys",
    [
        ["b ", "a "],
        pd.array([2**60 + 1, 2**60 + 2], "Int64"),
        [date(2020, 3, 1), date(2020, 1, 1)],
        pd.date_range("2020-01-01", periods=2, tz="Europe/Paris"),
    ],
)
def test_labels_join_back_by_any_kind_of_key(keys):
    frame = pd.DataFrame({"who": pd.Series(keys).reindex([0, 1, 0, 9]), "what": ["tea", "saw", "jam", "tea"]})
    model = CLOPE(repulsion=2, basket="who", item="what").fit(frame)
    assert frame["who"][:3].map(pd.Series(model.labels_, model.keys_)).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "convert", [pa.Table.from_pandas, pa.RecordBatch.from_pandas, lambda frame: frame.to_records(index=False)]
)
def test_other_kinds_of_table_have_keys_too(convert):
    frame = pd.DataFrame({"what": ["tea", "saw", "milk"], "who": [30, 10, 30]})
    assert CLOPE(repulsion=2, basket="who", item="what").fit(convert(frame)).keys_.tolist() == [30, 10]
