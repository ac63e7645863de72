"""Coarser levels, families, and what is said of a result's worth, through real fits."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from browser import rendered

from mpiclope import CLOPE
from mpiclope.records.run import Run
from mpiclope.report.run import verdict
from mpiclope.report.run.page import page
from mpiclope.report.run.view import RunView


def frame_of(text):
    return pd.read_csv(io.StringIO(text))


def test_every_command_takes_the_same_level(command, subscribers, tmp_path):
    run, table, model = subscribers.run, subscribers.table, tmp_path / "model.h5"
    labels = frame_of(command("export", run, "-k", 3, "--labels", "-", "--model", model))["cluster"]
    assert (labels.groupby(subscribers.frame["cluster"]).nunique() == 1).all() and labels.nunique() == 3
    for words in (run, table, "-k", 3), (model, table):
        assert frame_of(command("predict", *words))["cluster"].equals(labels)
    beside = frame_of(command("export", run, "-k", 3, "--labels", "-", "--beside", table))
    medians = beside.groupby("cluster")["spend"].median().tolist()
    clusters = frame_of(command("export", run, "-k", 3, "--clusters", "-"))
    assert clusters["median(spend)"].tolist() == pytest.approx(medians)
    assert CLOPE.load(run).summary(k=3)["name"].tolist() == clusters["name"].tolist()
    shown = json.loads(command("show", run, "-k", 3, "--json"))
    assert {each["cluster"]: each["name"] for each in shown["clusters"]} == clusters["name"].to_dict()
    report = page(run, k=3)
    assert "They are the fit&#x27;s 6 clusters, merged" in report.html()
    curve, marked = report.figures["levels"].axes[0].lines
    assert curve.get_ydata().tolist() == [
        level["gain"] for level in shown["levels"]
    ] and marked.get_xdata() == [3]


def test_the_page_leads_with_the_result_and_ends_with_the_method(subscribers, tmp_path):
    report = page(subscribers.run)
    report.write(tmp_path / "page.html")
    seen = rendered(tmp_path / "page.html")
    marks = [
        "1,500 rows fall into 6",
        "left=yes is",
        "more than chance",
        "A mixture model",
        "Stability",
        "profit",
    ]
    places = [seen.text.index(mark) for mark in marks]
    assert (
        places == sorted(places) and "transaction" not in seen.text[: places[-1]] and "inf" not in seen.text
    )
    assert list(seen.figures)[:4] == ["profile-1", "profile-2", "levels", "heat-map"]
    months = [text for text in seen.figures["heat-map"] if text.startswith("months")]
    assert [text.split()[-1] for text in months[:-1]] == sorted(
        (text.split()[-1] for text in months[:-1]), key=int
    )
    first = seen.figures["heat-map"].index(months[0])
    assert seen.figures["heat-map"][first : first + 5] == months and months[-1].startswith("months over")
    means = subscribers.frame.groupby("cluster")["spend"].mean().sort_values(ascending=False)
    axes = report.figures["profile-2"].axes[0]
    assert axes.collections[1].get_offsets()[:, 0].tolist() == pytest.approx(means.tolist())
    assert [int(label.get_text().split(":")[0]) for label in axes.get_yticklabels()] == means.index.tolist()


def test_many_clusters_are_grouped_under_families(command, tmp_path):
    groups = np.arange(1600) % 16
    kin = {f"kin{n}": groups // 4 for n in range(6)}
    CLOPE(n_clusters=16).fit(pd.DataFrame(kin | {"a": groups, "b": groups})).save(run := tmp_path / "run.h5")
    families = json.loads(command("show", run, "--json"))["families"]
    assert [family["clusters"] for family in families] == np.arange(16).reshape(4, 4).tolist()
    titles = [f"Family {letter}: kin0={n} (4 clusters, 25% of all)" for n, letter in enumerate("ABCD")]
    assert [line for line in command("show", run).splitlines() if line.startswith("Family")] == titles
    assert all(page_html.count(title) == 2 for page_html in [page(run).html()] for title in titles)
    assert frame_of(command("export", run, "--clusters", "-"))["family"][15] == "D: kin0=3"
    assert "Family" not in command("show", run, "-k", 12)


@pytest.mark.parametrize("asked", [None, 3])
def test_that_no_groups_were_found_is_the_first_thing_seen(command, tmp_path, asked):
    noise = pd.DataFrame(np.random.default_rng(0).integers(3, size=(600, 6)))
    model = CLOPE(n_clusters=asked).fit(noise)
    model.save(run := tmp_path / "run.h5")
    report = page(run)
    assert (
        '<main>\n<p class="warning">No groups were found.' in report.html() and "levels" not in report.figures
    )
    assert command("show", run).splitlines()[1].startswith("No groups were found.")
    assert model._repr_html_().startswith("<div><p><b>No groups were found.")
    assert ("arbitrary" in report.html()) == bool(asked) and "more than chance" not in report.html()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda tree: {}, []),
        (lambda tree: {"gains": tree.gains / 50, "errors": tree.errors / 50}, ["faint"]),
        (lambda tree: {"stability": tree.stability / 3}, ["unstable"]),
        (lambda tree: {"stability": np.repeat([0.3, 0.9], [6, 5])}, ["they are steadier"]),
        (lambda tree: {"gains": np.append(tree.gains[:-1], 0)}, ["do not hold"]),
    ],
)
def test_a_weak_result_is_called_so(subscribers, change, said):
    run = Run.load(subscribers.run)
    warnings = verdict.warnings(RunView(replace(run, tree=replace(run.tree, **change(run.tree)))))
    assert all(words in warning for words, warning in zip(said, warnings, strict=True))


def test_counted_rows_are_shown_as_repeated_ones_are(command, subscribers, tmp_path):
    frame = pd.read_csv(subscribers.table)[["plan", "device", "watches", "left", "spend"]][:300]
    counts = np.arange(300) % 3 + 1
    tables = []
    for rows, options in (
        (frame.assign(n=counts), ["--row-weights", "n"]),
        (frame.loc[frame.index.repeat(counts)], []),
    ):
        rows.to_csv(table := tmp_path / "in.csv", index=False)
        command(
            "fit",
            table,
            "-r",
            1.5,
            "--profile",
            "left",
            "--profile",
            "spend",
            *options,
            "-o",
            tmp_path / "run.h5",
        )
        tables.append(frame_of(command("export", tmp_path / "run.h5", "--clusters", "-")))
        assert ("a weight of 600" in command("show", tmp_path / "run.h5")) == bool(options)
    pd.testing.assert_frame_equal(*tables, check_dtype=False)


def test_survey_weights_give_the_sizes_and_the_profiles(command, subscribers, tmp_path):
    frame = pd.read_csv(subscribers.table).assign(w=np.random.default_rng(0).uniform(0.1, 9, 1500))
    frame.to_csv(table := tmp_path / "in.csv", index=False)
    command(
        "fit", table, "-k", 6, "--row-weights", "w", "--profile", "spend", "-o", run := tmp_path / "run.h5"
    )
    frame["cluster"] = frame_of(command("export", run, "--labels", "-", "--beside", table))["cluster"]
    sums = frame.assign(paid=frame["w"] * frame["spend"]).groupby("cluster")[["w", "paid"]].sum()
    clusters = frame_of(command("export", run, "--clusters", "-"))
    assert clusters["rows"].tolist() == pytest.approx(sums["w"].tolist(), rel=1e-4)
    assert clusters["spend"].tolist() == pytest.approx((sums["paid"] / sums["w"]).tolist())
    assert f"1,500 rows, with a total weight of {frame['w'].sum():,.0f}," in page(run).html()


def test_classes_are_counted_by_weight(command, subscribers, tmp_path):
    frame, rng = pd.read_csv(subscribers.table).head(200), np.random.default_rng(0)
    frame = frame.assign(kind=rng.choice(["p", "q"], 200), w=rng.integers(1, 9, 200))

    def shown(rows, *options):
        rows.to_csv(table := tmp_path / "in.csv", index=False)
        command("fit", table, "--truth", "kind", *options, "-o", run := tmp_path / "run.h5")
        return json.loads(command("show", run, "--all", "--json"))

    columns = [*frame.select_dtypes(exclude="number").columns[1:], "w"]
    repeated = frame.loc[frame.index.repeat(frame["w"]), columns[:-1]]
    assert shown(frame[columns], "-k", 3, "--row-weights", "w")["truth"] == shown(repeated, "-k", 3)["truth"]
    survey = shown(frame.assign(w=frame["w"] / 7), "-k", 3, "--row-weights", "w")
    for cluster in survey["clusters"]:
        assert sum(cluster["classes"].values()) == pytest.approx(cluster["size"])


def test_a_model_of_survey_weights_does_not_call_them_rows(command, tmp_path):
    model = CLOPE(n_clusters=2).fit([["a", "x"], ["b", "y"]] * 20, sample_weight=[2.5] * 40)
    model.run_.as_model().save(path := tmp_path / "model.h5")
    assert command("show", path).startswith("2 clusters of rows (a weight of 100)")
