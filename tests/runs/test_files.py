"""Damaged, compressed and partly binary files, as the commands meet them."""

import lzma
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.sparse import csr_array

from mpiclope import CLOPE, InputError
from mpiclope.core.files import edit_hdf5
from mpiclope.core.paths import output_stem
from mpiclope.data.codebook import Codebook


@pytest.mark.parametrize(
    ("write", "key", "read"),
    [
        ("sweep shoppers.csv -r 2,3 --shuffles 0", "points/score", "show"),
        ("sweep shoppers.csv -r 2,3 --shuffles 0", "ranks", "report"),
        ("encode shoppers.csv", "starts", "fit -r 2"),
        ("encode shoppers.csv", "codebook/choices", "fit -r 2"),
    ],
)
def test_a_file_that_lacks_a_key_is_refused_in_one_line(command, write, key, read):
    command(f"{write} -o stored.h5")
    with edit_hdf5(Path("stored.h5")) as file:
        del file[key]
    with pytest.raises(InputError, match=r"^stored\.h5 is damaged: .*\Z"):
        command(f"{read} stored.h5")


def test_an_encoded_item_that_has_no_name_is_refused(command):
    command("encode shoppers.csv -o stored.h5")
    with edit_hdf5(Path("stored.h5")) as file:
        file["items"][0] = 255
    with pytest.raises(InputError, match=r"^stored\.h5 is damaged: encode its input again\Z"):
        command("fit -r 2 stored.h5")


@pytest.mark.parametrize("packing", ["", ".gz", ".bz2", ".xz", ".zst"])
def test_a_result_is_named_without_the_compression_suffix(packing):
    assert output_stem(f"data/zoo.csv{packing}") == "zoo"


def test_compressed_text_may_start_as_bzip2_does(command):
    Path("odd.csv.xz").write_bytes(lzma.compress(b"BZh,kind\n" + b"a,b\nc,d\n" * 20))
    assert "40 transactions" in command("encode odd.csv.xz --header -o odd.h5").out


def test_an_ignored_binary_column_is_not_decoded(command):
    columns = {"photo": [b"\xff\xd8"] * 40, "colour": ["red", "blue"] * 20, "size": ["big", "small"] * 20}
    parquet.write_table(pa.table(columns), "photos.parquet")
    with pytest.raises(InputError, match="is not UTF-8"):
        command("fit photos.parquet -r 2")
    command("fit photos.parquet -r 2 --ignore photo -o run.h5 --labels fitted.csv")
    assert command("predict run.h5 photos.parquet").out == Path("fitted.csv").read_text()


def test_a_loaded_model_does_not_name_a_matrix_s_columns_at_each_prediction(tmp_path, monkeypatch):
    matrix = csr_array(np.repeat(np.eye(3), 4, axis=0))
    CLOPE(2).fit(matrix).save(tmp_path / "run.h5")
    model = CLOPE.load(tmp_path / "run.h5")
    model.predict(matrix)
    monkeypatch.setattr(Codebook, "values", property(lambda _: pytest.fail("the names were built")))
    assert model.predict(matrix).tolist() == model.labels_.tolist()
