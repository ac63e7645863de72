import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpiclope.core.errors import InputError
from mpiclope.data.codebook import Codebook, Field
from mpiclope.data.histograms import Histograms
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.numbers import bin_names
from mpiclope.readers.python import read_python
from mpiclope.records.names import read_names
from mpiclope.report.run import names as naming
from mpiclope.report.run.traits import Contrasts
from mpiclope.report.run.words import Words


def namer_of(rows, labels, repeated=(), **options):
    dataset = read_python(rows, ReadOptions(**options))
    histograms = Histograms.of(dataset.transactions[:], np.array(labels, np.int32))
    return naming.Namer(Contrasts(histograms, len(dataset.codebook)), Words(dataset.codebook), repeated)


def test_neighbours_are_named_by_what_parts_them_and_not_by_what_they_repeat():
    labels = np.repeat([0, 1, 2, 3], [40, 30, 20, 10])
    columns = {f"service{n}": np.where(labels == 0, "some", "none") for n in range(8)}
    frame = pd.DataFrame(
        columns | {"term": np.array(["month", "year", "decade"])[[*np.arange(40) % 3, *labels[40:] - 1]]}
    )
    namer = namer_of(frame, labels)
    names = namer.names(4)
    assert [set(name.text.split(", ")) for name in names] == [
        {"service0=some"},
        *({"service0=none", f"term={term}"} for term in ("month", "year", "decade")),
    ]
    assert sorted(text for text, *_ in namer.highlights(1, names[1], 6)) == ["service0=none", "term=month"]


def test_a_name_does_not_say_one_thing_twice():
    rows = np.arange(400)
    labels, noise = rows % 4, rows % 11 == 0
    early, far = np.where(labels < 2, "am", "pm"), np.where(labels % 2 ^ (rows % 5 == 0), "far", "near")
    frame = pd.DataFrame(
        {"left": np.where(noise, "am", early), "due": np.where(rows % 7, early, "am"), "trip": far}
    )
    labels = (labels == 0).astype(int)
    plain, knowing = (namer_of(frame, labels, sets).names(2)[1].text for sets in ([], [["left", "due"]]))
    assert "due=am" in plain and knowing == "left=am, trip=near"


def test_a_cluster_is_not_named_as_if_a_rare_item_were_typical():
    baskets = [{"bag", f"thing {row % 25}"} for row in range(50)] + [{"bag", "tea"}] * 40
    texts = [name.text for name in namer_of(baskets, [0] * 50 + [1] * 40, format="baskets").names(2)]
    assert texts[0].startswith("mixed, with some thing") and texts[1] == "tea"


def test_a_name_spans_the_values_of_a_scale():
    answers = np.arange(120) % 6 + 1
    names = namer_of(pd.DataFrame({"q": answers * 1.0, "age": np.arange(120)}), answers > 2).names(2)
    assert [name.text for name in names] == ["q=3 to 6", "q=1 to 2"]


@given(
    st.lists(
        st.tuples(st.sets(st.sampled_from("abcde"), min_size=1), st.integers(0, 9)), min_size=1, max_size=30
    ),
    st.sampled_from([8, 1 << 22]),
)
def test_names_are_distinct_and_do_not_depend_on_how_many_are_asked_for(labelled, cells):
    baskets, labels = zip(*labelled, strict=True)
    labels = np.unique(labels, return_inverse=True)[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(naming, "_CELLS", cells)
        namer, count = namer_of(list(baskets), labels, format="baskets"), labels.max() + 1
        names = namer.names(count)
        assert len({name.text for name in names}) == count and all(name.text for name in names)
        assert namer.names(count // 2) == names[: count // 2]


@pytest.mark.parametrize(
    ("edges", "texts"),
    [
        ((267.35, 943.9), ["x under 267", "x=267 to 944", "x over 944"]),
        ((0.0, 25000.0), ["x up to 0", "x=0 to 25,000", "x over 25,000"]),
        (
            (-20.0, -3.0, 1.0001, 1.0002),
            ["x up to -20", "x=-20 to -3", "x=-3 to 1.0001", "x=1.0001 to 1.0002", "x over 1.0002"],
        ),
    ],
)
def test_bins_are_worded_and_ordered(edges, texts):
    values = ["n/a", *reversed(bin_names(edges)), ""]
    words = Words(
        Codebook(ReadOptions("table"), values, np.zeros(len(values), int), [Field("x", "numeric", edges)])
    )
    assert [words.items[item] for item in words.in_order(0)] == [*texts, "x=n/a", "x=(missing)"]


@pytest.mark.parametrize(
    "content",
    [
        'cluster,name\n1,"Café, late"\n0,=tea\n',
        "\ufeffName;Cluster;note\r\nCafé, late;1;x\r\n;;\r\n'=tea;0;\r\n",
        'cluster, name\n\n0, =tea \n1, "Café, late",\n',
        "cluster\tname\n0\t=tea\n1\tCafé, late",
    ],
)
def test_a_names_file_as_people_save_it(tmp_path, content):
    (tmp_path / "names.csv").write_bytes(content.encode())
    assert read_names(tmp_path / "names.csv").names == {0: "=tea", 1: "Café, late"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"0,tea\n1,beer\n", "headings cluster and name"),
        (b"", "headings cluster and name"),
        (b"cluster,name\n0,tea, hot\n", "row 2 has 3 cells"),
        (b"cluster,name\nx,tea\n", "'x' is not a cluster's number"),
        (b"cluster,name\n0,tea\n0,beer\n", "row 3: cluster 0 is named twice"),
        (b"cluster,name\n2,tea\n", "no cluster 2: the labels run from 0 to 1"),
        (b"cluster,name,rows\n0,tea,7\n", "gives cluster 0 7 rows, not 2"),
        (b"cluster,name\n0,caf\xe9\n", "not UTF-8"),
        (b'cluster,name\n0,"tea\n1,beer\n', "stray quote"),
    ],
)
def test_a_wrong_names_file_is_refused(command, shop, tmp_path, content, cause):
    (tmp_path / "names.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        command("show", shop, "--names", tmp_path / "names.csv")


def test_given_names_override_some_and_stay_text(command, shop, tmp_path):
    names = tmp_path / "names.csv"
    names.write_text("cluster,name\n0,<i>=$x$\n1,\n")
    listed = json.loads(command("show", shop, "--json", "--names", names))["clusters"]
    assert [each["name"] for each in listed] == ["beer", "<i>=$x$"]
    command("report", shop, "--names", names)
    html = shop.with_suffix(".html").read_text()
    assert html.count("&lt;i&gt;=$x$") == 3 and "<i>=" not in html


def test_a_kmeans_run_has_no_levels(command):
    with pytest.raises(InputError, match="-k is for what `mpiclope fit` wrote"):
        command("show", Path(__file__).parents[1] / "stored/0.1.0/kmeans.h5", "-k", 2)
