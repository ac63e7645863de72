"""A profile's figures, held to pandas and SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mpiclope.core.errors import InputError
from mpiclope.data.columns import Column, Measure
from mpiclope.report.run import profiles
from mpiclope.report.run.profiles import Profile

K = 3
numbers = st.one_of(st.just(np.nan), st.integers(-50, 50).map(lambda n: n / 4))
rows = st.lists(st.tuples(st.integers(-1, K - 1), numbers, st.integers(0, 3)), min_size=1, max_size=30)


def columns_of(rows, weighted):
    """Labels, numbers and weights; then the known numbers of each cluster and of all, repeated by weight."""
    labels, cells, weights = map(np.array, zip(*rows, strict=True))
    counts = np.where(np.isnan(cells), 0, weights if weighted else 1)
    groups = [
        np.repeat(cells[mask], counts[mask]) for mask in [*(labels == k for k in range(K)), labels >= 0]
    ]
    return labels, cells, weights.astype(float) if weighted else None, groups


@given(rows, st.booleans())
def test_a_measure_is_summarised_as_its_repeated_rows_are(rows, weighted):
    labels, cells, weights, groups = columns_of(rows, weighted)
    profile = Profile.of(Measure("m", cells), labels, K, weights)
    for line, group in enumerate(groups):
        assert profile.known[line] == len(group)
        found = [profile.figures[line, 0], *profile.quartiles[line]]
        expected = [group.mean(), *np.quantile(group, [0.25, 0.5, 0.75])] if len(group) else [np.nan] * 4
        np.testing.assert_allclose(found, expected, atol=1e-9)
        reach = stats.t.ppf(0.975, len(group) - 1) * stats.sem(group) if len(group) > 1 else np.nan
        ends = [end[line, 0] for end in profile.intervals]
        np.testing.assert_allclose(ends, [expected[0] - reach, expected[0] + reach], atol=1e-9)


@given(rows, st.booleans())
def test_a_category_has_shares_and_wilsons_intervals(rows, weighted):
    labels, cells, weights, groups = columns_of(rows, weighted)
    column = Column.of_texts("c", map(str, np.sign(cells)))
    column = column.renamed([None if text == "nan" else text for text in column.texts()])
    profile = Profile.of(column, labels, K, weights)
    assert set(profile.values) == set(map(str, np.sign(groups[-1])))
    for line, group in enumerate(groups):
        for at, value in enumerate(profile.values if len(group) else ()):
            test = stats.binomtest(int((np.sign(group) == float(value)).sum()), len(group))
            found = [each[line, at] for each in (profile.figures, *profile.intervals)]
            assert found == pytest.approx([test.statistic, *test.proportion_ci(method="wilson")])


def test_survey_weights_move_the_figures_but_add_no_evidence():
    cells, labels, weights = np.arange(1.0, 5), np.zeros(4, int), np.array([0.5, 0.5, 0.5, 2.5])
    small, large = (Profile.of(Measure("m", cells), labels, 1, weights * scale) for scale in (1, 1001))
    assert (small.figures[0, 0], small.quartiles[0, 1], small.evidence[0]) == (3.25, 4, 16 / 7)
    np.testing.assert_allclose(small.intervals, large.intervals)


def test_among_many_clusters_chance_marks_none_and_a_real_difference_is_marked():
    random = np.random.default_rng(0)
    labels = np.arange(20_000) % 400
    chance = random.random(len(labels)) < np.where(labels == 7, 0.9, 0.3)
    profile = Profile.of(Column.of_texts("left", np.where(chance, "yes", "no").tolist()), labels, 400)
    (lows, highs), yes = profile.intervals, profile.telling[0]
    assert profile.values[yes] == "yes"
    assert np.count_nonzero((lows > profile.figures[-1]) | (highs < profile.figures[-1])) > 20
    assert {line: side for line, side in enumerate(profile.sides[:, yes]) if side} == {7: 1}


def test_one_row_with_a_rare_value_is_no_finding():
    labels, cells = np.arange(600) % 20, ["home"] * 540 + ["near"] * 59 + ["far"]
    profile = Profile.of(Column.of_texts("c", cells), labels, 20)
    assert not profile.sides.any()


def test_a_long_tail_is_no_finding():
    cells, labels = np.random.default_rng(0).lognormal(0, 1, 200_000), np.arange(200_000) % 10_000
    assert not Profile.of(Measure("m", cells), labels, 10_000).sides.any()


def test_rare_values_count_as_one(monkeypatch):
    monkeypatch.setattr(profiles, "MOST_VALUES", 2)
    profile = Profile.of(Column.of_texts("c", "dcbbbaaa"), np.zeros(8, int), 1)
    assert dict(zip(profile.values, 8 * profile.figures[0], strict=True)) == {
        "a": 3,
        "b": 3,
        "(2 rarer values)": 2,
    }


def test_show_ranks_by_a_profile_with_the_figures_of_the_input(command, subscribers):
    frame = subscribers.frame.assign(yes=lambda frame: frame["left"] == "yes")
    means = frame.groupby("cluster")[["yes", "spend"]].mean()
    for sort, key, sign in ("left", "yes", -1), ("left=no", "yes", 1), ("SPEND", "spend", -1):
        listed = json.loads(command("show", subscribers.run, "--json", "--sort", sort))["clusters"]
        assert [each["cluster"] for each in listed] == (sign * means[key]).sort_values().index.tolist()
    for each in listed:
        found = each["profiles"]["left"]["shares"]["yes"]["share"], each["profiles"]["spend"]["mean"]
        assert found == pytest.approx(means.loc[each["cluster"]].tolist())
    text = " ".join(command("show", subscribers.run).split())
    assert f"rises to {means['yes'].max():.1%} in cluster {means['yes'].idxmax()} (" in text
    with pytest.raises(InputError, match="cannot sort by plan: choose from"):
        command("show", subscribers.run, "--sort", "plan")


def test_profiles_do_not_depend_on_the_ranks_or_on_encoding_first(command, mpiclope, subscribers, tmp_path):
    command("encode", subscribers.table, *subscribers.reading, "-o", tmp_path / "data.h5")
    mpiclope("fit", "data.h5", *subscribers.fitting, "-o", "run.h5", ranks=3, cwd=tmp_path)
    one, three = (command("export", run, "--clusters", "-") for run in (subscribers.run, tmp_path / "run.h5"))
    assert one == three and "median(spend)" in one


def test_long_form_takes_a_first_value_or_a_sum_and_shows_descriptions(command, tmp_path):
    lines = ["who,code,text,town,units"]
    for who in range(12):
        codes, town = (("A1", "A2"), "Bath") if who % 2 else (("B1", "B2", "B3"), "York")
        for code, place in zip(codes, [town, "Hull", "Hull"], strict=False):
            lines.append(f"c{who},{code},{code[0] * 3} {code != 'B3'},{place},{who}")
    (tmp_path / "till.csv").write_text("\n".join(lines))
    options = [
        "--basket",
        "who",
        "--item",
        "code",
        "--item-name",
        "text",
        "--profile",
        "town",
        "--profile-sum",
        "units",
        "-r",
        "2",
    ]
    command("fit", tmp_path / "till.csv", *options, "-o", tmp_path / "run.h5")
    command("export", tmp_path / "run.h5", "--clusters", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert table[["town=York", "units", "mean_items"]].to_numpy().tolist() == [[1, 15, 3], [0, 12, 2]]
    listed = json.loads(command("show", tmp_path / "run.h5", "--json"))["clusters"][0]
    assert {item["item"]: item["text"] for item in listed["items"]} == {
        "B1": "BBB True (B1)",
        "B2": "BBB True (B2)",
        "B3": "BBB False",
    }
    assert listed["name"].startswith("BBB")


def test_the_rarer_values_together_do_not_lead_a_profile():
    towns = Column.of_texts("town", [f"t{n:03}" for n in range(300)])
    profile = Profile.of(towns, np.arange(300) // 200, 2)
    assert profile.values[profile.telling[-1]] == "(100 rarer values)"
