"""Columns that are carried beside the rows, and left out of the clustering."""

import numpy as np
import pytest

from mpiclope.core.errors import InputError
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.files import read_files


def test_weights_and_profiles_of_a_table(tmp_path):
    lines = [f"{'ab'[n % 2]},{n % 3},{'yes' if n % 4 else 'no'},{n * 1.5 if n else ''}" for n in range(40)]
    (path := tmp_path / "t.csv").write_text("\n".join(["kind,n,left,pay", *lines]))
    dataset = read_files([path], ReadOptions(row_weights="n", profile=("left", "pay")))
    assert dataset.codebook.item_names == ["kind=a", "kind=b"]
    assert dataset.row_weights.tolist() == [n % 3 for n in range(40)]
    left, pay = dataset.profiles
    assert left.cells().to_pylist() == ["yes" if n % 4 else "no" for n in range(40)]
    np.testing.assert_array_equal(pay.numbers, [n * 1.5 if n else np.nan for n in range(40)])
    with pytest.raises(InputError, match="row 1, column pay: a weight must be 0 or more"):
        read_files([path], ReadOptions(row_weights="pay"))


def test_a_basket_has_its_first_value_or_a_sum_and_an_item_its_description(tmp_path):
    lines = ["order,code,text,land,price", "7,b,,NL,1", "8,a,Apple,UK,2", "7,a,apples,FR,4", "9,b,Bean,UK,8"]
    (path := tmp_path / "t.csv").write_text("\n".join(lines))
    options = ReadOptions(basket="order", item="code", item_name="text", profile="land", profile_sum="price")
    dataset = read_files([path], options)
    assert (dataset.codebook.values, dataset.codebook.descriptions) == (["a", "b"], ["Apple", "Bean"])
    land, price = dataset.profiles
    assert (land.cells().to_pylist(), price.numbers.tolist()) == (["NL", "UK", "UK"], [5, 2, 8])
