import io
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from mpiclope.core.errors import InputError
from mpiclope.records import inputs

STORED = Path(__file__).parents[1] / "stored/0.1.0"


def frame_of(text):
    return pd.read_csv(io.StringIO(text))


def test_the_clusters_table_is_what_pandas_makes_of_the_input(command, subscribers, tmp_path):
    command("export", subscribers.run, "--clusters", tmp_path / "out.parquet")
    table, groups = pd.read_parquet(tmp_path / "out.parquet"), subscribers.frame.groupby("cluster")
    as_text = frame_of(command("export", subscribers.run, "--clusters", "-"))
    pd.testing.assert_frame_equal(table, as_text.astype({"stability": float}))
    assert list(table.columns[:4]) == ["cluster", "name", "rows", "share"] and table["name"].is_unique
    expected = {
        "rows": groups.size(),
        "share": groups.size() / len(subscribers.frame),
        "left=yes": groups["left"].agg(lambda cells: (cells == "yes").mean()),
        "spend": groups["spend"].mean(),
        "q1(spend)": groups["spend"].quantile(0.25),
        "median(spend)": groups["spend"].median(),
    }
    for heading, figures in expected.items():
        assert table[heading].tolist() == pytest.approx(figures.tolist()), heading
    ranked = frame_of(command("export", subscribers.run, "--clusters", "-", "--sort", "spend"))
    assert ranked["spend"].is_monotonic_decreasing and len(ranked) == len(table)


def test_labels_are_streamed_with_their_identifiers_and_names(command, subscribers, monkeypatch):
    monkeypatch.setattr(inputs, "_TEXTS_AT_ONCE", 100)
    labels, clusters = (
        frame_of(command("export", subscribers.run, flag, "-")) for flag in ("--labels", "--clusters")
    )
    assert labels[["customer", "cluster"]].equals(subscribers.frame[["customer", "cluster"]])
    assert labels["cluster_name"].tolist() == clusters["name"][labels["cluster"]].tolist()


def test_beside_keeps_every_cell_as_it_was_written(command, tmp_path):
    rows = [["007", "1.50", "NA", "a b"], ["008", "2e3", "?", 'say "x", y'], ["009", "", "tea", "=1+1"]] * 4
    own = pd.DataFrame(rows, columns=["code", "price", "cluster", "note"])
    own.to_csv(table := tmp_path / "in.csv", index=False)
    command("fit", table, "-r", 2, "--ignore", "note", "-o", run := tmp_path / "run.h5")
    for name in "out.csv", "out.parquet":
        command("export", run, "--labels", tmp_path / name, "--beside", table)
    exact = pd.read_parquet(tmp_path / "out.parquet")
    assert (
        exact.iloc[:, :4].fillna("").to_numpy().tolist() == rows
        and exact["cluster"].tolist() == [0, 1, 2] * 4
    )
    guarded = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert guarded.iloc[:, :4].to_numpy().tolist() == own.replace("=1+1", "'=1+1").to_numpy().tolist()


def test_beside_gives_each_line_of_long_form_its_baskets_label(command, tmp_path):
    (table := tmp_path / "in.csv").write_text(
        "who,what\nann,tea\nbob,saw\n,tea\n ann ,milk\ncy,tea\ncy,milk\nbob,nail\n"
    )
    command("fit", table, "--basket", "who", "--item", "what", "-r", 2, "-o", tmp_path / "run.h5")
    found = frame_of(command("export", tmp_path / "run.h5", "--labels", "-", "--beside", table))
    assert found["cluster"].tolist() == [0, 1, -1, 0, 0, 0, 1]
    assert found["cluster_name"].isna().tolist() == (found["cluster"] < 0).tolist()


@pytest.mark.parametrize(
    ("change", "cause"), [(slice(None, None, -1), "their order"), (slice(1, None), "1,499 rows")]
)
def test_beside_refuses_another_input(command, subscribers, tmp_path, change, cause):
    pd.read_csv(subscribers.table, dtype=str)[change].to_csv(other := tmp_path / "other.csv", index=False)
    with pytest.raises(InputError, match=f"not the input that the run was fitted on.*{cause}"):
        command("export", subscribers.run, "--labels", tmp_path / "out.csv", "--beside", other)
    assert list(tmp_path.iterdir()) == [other]


def test_a_model_predicts_with_its_names_and_holds_nothing_of_a_row(command, subscribers, tmp_path):
    (names := tmp_path / "names.csv").write_text("cluster,name\n0,first\n")
    command("export", subscribers.run, "--names", names, "--model", model := tmp_path / "model.h5")
    predicted = command("predict", model, subscribers.table)
    assert predicted == command("predict", subscribers.run, subscribers.table, "--names", names)
    assert set(frame_of(predicted).query("cluster == 0")["cluster_name"]) == {"first"}
    assert "cluster_name" not in command("predict", subscribers.run, subscribers.table)
    with h5py.File(model) as file:
        assert not {"identifiers", "profiles", "truth", "row_weights"} & set(file) and not len(file["labels"])
    for word in b"C0001", subscribers.table.name.encode():
        assert word in subscribers.run.read_bytes() and word not in model.read_bytes()
    assert "of 1,500 rows" in command("show", model)
    command("report", model)
    with pytest.raises(InputError, match="is a model, and holds no labels"):
        command("export", model, "--labels", "-")


@pytest.mark.parametrize(
    ("name", "source"), [("plain", "shoppers.csv"), ("regrouped", "shoppers.csv"), ("baskets", "baskets.dat")]
)
def test_a_run_of_version_1_is_exported(command, tmp_path, name, source):
    run = shutil.copy(STORED / f"{name}.h5", tmp_path)
    found = frame_of(command("export", run, "--labels", "-", "--beside", STORED / source))
    with h5py.File(run) as file:
        assert found["cluster"].tolist() == file["labels"][:].tolist()
    sizes = frame_of(command("export", run, "--clusters", "-"))["rows"]
    assert sizes.tolist() == found.groupby("cluster").size().tolist()


def test_refusals_name_the_cause_and_write_nothing(command, subscribers, tmp_path):
    out, before = tmp_path / "out.csv", subscribers.table.read_bytes()
    for words, cause in [
        ([], "say what to export"),
        (["--clusters", out, "--beside", subscribers.table], "--beside goes with --labels"),
        (["--clusters", out, "--labels", out], "two outputs"),
        (["--clusters", "-", "--labels", "-"], "only one table"),
        (["--clusters", tmp_path / "out.xlsx"], "goes to .csv"),
        (["--labels", subscribers.table], "it is an input"),
        (["--model", subscribers.run], "it is an input"),
        (["--labels", out, "--clusters", "-", "--sort", "nothing"], "cannot sort"),
        (["--labels", out, "-k", 99], "fit with -k 99"),
    ]:
        with pytest.raises(InputError, match=cause):
            command("export", subscribers.run, *words)
    assert not list(tmp_path.iterdir()) and subscribers.table.read_bytes() == before


def test_the_oddest_rows_come_first_with_what_is_odd_about_them(command, tmp_path):
    kinds = np.arange(300) % 3
    frame = pd.DataFrame(dict.fromkeys("abcdef", kinds))
    frame.loc[200, ["e", "f"]], frame.loc[30, "d"] = [0, 1], 1
    frame.to_csv(table := tmp_path / "in.csv", index=False)
    command("fit", table, "-k", 3, "-o", run := tmp_path / "run.h5")
    odd = frame_of(command("export", run, "--labels", "-", "--beside", table, "--oddest", 2))
    assert odd[list("abcdef")].to_numpy().tolist() == frame.loc[[200, 30]].to_numpy().tolist()
    assert (odd["row"].tolist(), odd["least_typical"].tolist()) == ([201, 31], ["e=0, f=1", "d=1"])
    scored = frame_of(command("predict", run, table, "--scores"))
    assert odd["surprise"].tolist() == scored["surprise"].nlargest(2).tolist()


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("notes\nmore\na:b\n" + "x:1\ny:2\n" * 3, "--skip-rows 2 --separator : --header", ["a", "b"]),
        (
            "who;likes\n" + "".join(f"p{n};{'tea|milk' if n % 2 else 'saw'}\n" for n in range(6)),
            "--id who --split |",
            ["who", "likes"],
        ),
        ("tea milk\nsaw\n" * 3, "--format baskets", ["items"]),
    ],
)
def test_beside_reads_the_file_as_the_fit_did(command, tmp_path, content, options, columns):
    (table := tmp_path / "in.csv").write_text(content)
    command("fit", table, *options.split(), "-r", 2, "-o", tmp_path / "run.h5")
    found = frame_of(command("export", tmp_path / "run.h5", "--labels", "-", "--beside", table))
    assert list(found.columns[:-2]) == columns and found["cluster"].tolist() == [0, 1] * 3


def test_the_oddest_basket_comes_with_all_its_lines(command, tmp_path):
    bought = [("tea", "milk"), ("saw", "nail")] * 20 + [("tea", "nail")]
    lines = [(day // 2, day % 2, basket[turn]) for turn in (0, 1) for day, basket in enumerate(bought)]
    pd.DataFrame(lines, columns=["who", "day", "what"]).to_csv(table := tmp_path / "in.csv", index=False)
    command(
        "fit",
        table,
        "--basket",
        "who",
        "--basket",
        "day",
        "--item",
        "what",
        "-k",
        2,
        "-o",
        tmp_path / "run.h5",
    )
    odd = frame_of(command("export", tmp_path / "run.h5", "--labels", "-", "--beside", table, "--oddest", 1))
    assert odd[["who", "day", "what", "row"]].to_numpy().tolist() == [[20, 0, "tea", 41], [20, 0, "nail", 41]]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("reading", [("--ignore", "note"), ("--basket", "who", "--item", "what")])
def test_beside_keeps_the_text_of_unused_columns_and_of_measures(command, tmp_path, reading, suffix):
    lines = [(f"w{n * 7 % 10}", "ab"[n % 2], f"note {n % 3}", f"{n}.50") for n in range(300)]
    frame, table = pd.DataFrame(lines, columns=["who", "what", "note", "price"]), tmp_path / f"in{suffix}"
    (frame.to_csv if suffix == ".csv" else frame.to_parquet)(table, index=False)
    command("fit", table, *reading, "-r", 2, "-o", tmp_path / "run.h5")
    written = command("export", tmp_path / "run.h5", "--labels", "-", "--beside", table)
    assert [tuple(line.split(",")[:4]) for line in written.splitlines()[1:]] == lines
