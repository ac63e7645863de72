"""Any number of ranks read what one does, from pieces so small that every rank gets several."""

import gzip
import json
import random
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from cases import spilling
from reading import GOODS, as_csv, baskets, cells_of, in_tiny_pieces, sets_of

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks, world
from mpiclope.data.columns import Column
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.files import read_batches, read_files
from mpiclope.readers.points import read_point_batches, read_points
from mpiclope.readers.python import read_python
from mpiclope.records.inputs import save_dataset

pytestmark = pytest.mark.mpi
DRAW, ROWS = random.Random(0), range(300)
PEOPLE = pd.DataFrame(
    {
        "person": [f"P{n}" for n in ROWS],
        "remark": [*DRAW.choices(["fine\n", 'a "b",\nc', ",", "", "Good", "Good"], k=299), "GOOD"],
        "town": [f"town {n // 40}" for n in ROWS],
        "pay": [round(DRAW.gauss(0, 900), 2) if n % 50 else "n/a" for n in ROWS],
        "day": [f"{n % 28 + 1}/{n % 11 + 1}/2020" for n in ROWS],
        "hobbies": [";".join(DRAW.sample(GOODS[:5], DRAW.randint(1, 3))) for _ in ROWS],
        "kind": [f"k{n * n % 7}" for n in ROWS],
        "weight": [n % 4 / 2 for n in ROWS],
    }
).astype({"pay": str})
LINES = pd.DataFrame(
    [(n % 31, f"d{n % 3}", DRAW.choice(GOODS), f"text {n}", n / 10, f"shop {n % 5}") for n in range(400)],
    columns=["member", "date", "item", "text", "price", "shop"],
)
POINTS = np.random.default_rng(0).normal(size=(200, 3))
TABLE = {"truth": "kind", "row_weights": "weight"}
LONG = {
    "basket": ("member", "date"),
    "item": "item",
    "item_name": "text",
    "profile_sum": "price",
    "truth": "shop",
}
INPUTS = {
    "people.csv": TABLE,
    "people.csv.gz": {"profile": ("pay", "town"), "ignore": "hobbies"},
    "people.parquet": {"category": "hobbies", "missing": "item"},
    "people.jsonl": TABLE,
    "parts": {"id": "person"},
    "encoded.h5": {},
    "baskets.csv": {},
    "lines.csv": LONG,
    "tiny.csv": {},
}


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """In a folder of inputs that all of them see."""
    ranks = world()
    folder = ranks.from_root(lambda: tmp_path_factory.mktemp("inputs"))
    with chdir(folder), in_tiny_pieces(600):
        ranks.on_root(write_inputs)
        yield ranks


def write_inputs():
    for name in "people.csv", "people.csv.gz":
        PEOPLE.to_csv(name, index=False, lineterminator="\r\n")
    PEOPLE.to_parquet("people.parquet", row_group_size=40)
    records = PEOPLE.to_dict("records")
    records[150]["pet"], records[280]["car"] = "cat", "van"
    Path("people.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("parts").mkdir()
    for part in range(11):
        PEOPLE[30 * part : 30 * part + 30].to_csv(f"parts/part-{part}.csv{'.gz' * (part % 2)}", index=False)
    options = ReadOptions(id="person", ignore="hobbies", profile=("pay", "town"), **TABLE)
    save_dataset(Path("encoded.h5"), read_files(["people.csv"], options))
    Path("baskets.csv").write_text(as_csv([f"T{n}", *row] for n, row in enumerate(baskets(200))))
    LINES.to_csv("lines.csv", index=False)
    Path("tiny.csv").write_text("a,b\nx,1\nx,2\n")
    np.save("points.npy", POINTS)
    pd.DataFrame(POINTS, columns=list("xyz")).assign(kind=PEOPLE["kind"]).to_csv("points.csv")


def rows_of(dataset):
    """Each row with all that is beside it."""
    columns = [*dataset.identifiers, *filter(lambda c: c is not None, [dataset.truth]), *dataset.profiles]
    beside = [cells_of(c) if isinstance(c, Column) else list(map(repr, c.numbers)) for c in columns]
    arrays = [array.tolist() for array in (dataset.row_weights, dataset.unseen) if array is not None]
    return list(zip(sets_of(dataset), *beside, *arrays, strict=True))


def facts_of(dataset):
    codebook, classes = dataset.codebook, None if dataset.truth is None else dataset.truth.values.to_pylist()
    return (
        codebook.item_names,
        codebook.fields,
        codebook.options,
        codebook.descriptions,
        dataset.notes,
        classes,
    )


def joined(ranks, own):
    return [row for rows in ranks.allgather(own) for row in rows]


@pytest.mark.parametrize("name", INPUTS)
def test_each_rank_gets_a_run_of_the_rows_that_one_reads(ranks, name):
    alone = read_files([name], options := ReadOptions(**INPUTS[name]))
    with spilling():
        own = read_files([name], options, ranks=ranks)
    assert (joined(ranks, rows_of(own)), facts_of(own)) == (rows_of(alone), facts_of(alone))
    assert name == "tiny.csv" or 0.4 < len(own) * ranks.size / len(alone) < 1.7


@pytest.mark.parametrize("name", INPUTS)
def test_batches_come_in_the_order_of_the_rows(ranks, name):
    known = read_files([name], ReadOptions(**INPUTS[name])).codebook
    alone, batches = read_files([name], known=known), list(read_batches(ranks, [name], ReadOptions(), known))
    assert [row for batch in batches for row in joined(ranks, rows_of(batch))] == rows_of(alone)
    assert (batches[-1].notes, alone.unseen.sum()) == (alone.notes, 0)


@pytest.mark.parametrize("name", ["people.csv", "parts", "people.parquet", "encoded.h5"])
def test_the_root_deals_what_the_others_cannot_see(ranks, name, tmp_path):
    alone = read_files([name])
    with chdir("." if ranks.is_root else tmp_path):
        own = read_files([name], ranks=ranks)
    assert joined(ranks, rows_of(own)) == rows_of(alone)
    assert 0 < len(own) * ranks.size / len(alone) < 1.7


def test_the_root_deals_standard_input(ranks):
    with ExitStack() as stack:
        stack.enter_context(
            patch("sys.stdin", stack.enter_context(Path("people.csv").open()) if ranks.is_root else None)
        )
        own = read_files(["-"], ranks=ranks)
    assert joined(ranks, rows_of(own)) == rows_of(read_files(["people.csv"]))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (b"x,y,z,z", "has 4 fields"),
        (b"x,\0,z", "has a NUL"),
        (b'x,"y,z\n' + b"a,b,c\n" * 8 + b'x,y",z', "has a stray"),
    ],
)
def test_the_first_fault_is_named_with_its_line(ranks, pack, fault, message):
    sound = b"a,b,c\r\n" * 200
    ranks.on_root(lambda: Path("bad.csv").write_bytes(pack(b"p,q,r\n" + 2 * (sound + fault + b"\n") + sound)))
    with pytest.raises(InputError, match=f"bad.csv: line 202 {message}") as raised:
        read_files(["bad.csv"], ranks=ranks)
    assert raised.value.agreed


@pytest.mark.parametrize(("name", "options"), [("points.npy", {}), ("points.csv", {"truth": "kind"})])
def test_points_are_read_in_runs_and_in_batches(ranks, name, options):
    own, about = read_points(ranks, [name], ReadOptions(**options))
    assert np.array_equal(np.concatenate(ranks.allgather(own)), POINTS) and len(own) < 1.7 * 200 / ranks.size
    assert about.codebook == read_points(Ranks(), [name], ReadOptions(**options))[1].codebook
    batches = read_point_batches(ranks, [name], ReadOptions(), None, about)
    assert np.array_equal([row for points, _ in batches for row in joined(ranks, points)], POINTS)


@pytest.mark.parametrize(
    ("data", "options"),
    [(PEOPLE, TABLE), (LINES.assign(price=LINES["member"] / 4), LONG), ([["a", "b"]] * 80 + baskets(), {})],
)
def test_each_rank_may_pass_its_own_rows_from_python(ranks, data, options):
    cuts = [0, *np.linspace(0, len(data), ranks.size, dtype=int)] if ranks.size > 1 else [0, len(data)]
    rows = data[cuts[ranks.rank] : cuts[ranks.rank + 1]]
    own = read_python(rows if len(rows) else None, ReadOptions(**options), ranks=ranks)
    alone = read_python(data, ReadOptions(**options))
    assert (joined(ranks, rows_of(own)), facts_of(own)) == (rows_of(alone), facts_of(alone))
