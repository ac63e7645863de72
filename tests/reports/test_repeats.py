import numpy as np
import pandas as pd

from mpiclope import CLOPE


def repeated(**columns):
    return CLOPE(repulsion=1.5, max_passes=50).fit(pd.DataFrame(columns)).run_.repeated_columns


def test_columns_that_follow_each_other_are_named_and_independent_ones_are_not():
    random = np.random.default_rng(0)
    clock, size, first, second = random.random((4, 3000))
    gaps = np.where(random.random(3000) < 0.98, None, "x")
    found = repeated(
        left=clock,
        colour=(first * 4).astype(int),
        hour=(clock * 20).astype(int),
        is_large=size > 0.5,
        arrived=clock + random.normal(0, 0.01, 3000),
        size=np.where(size > 0.5, "large", "small"),
        town=(second * 90).astype(int).astype(str).astype(object) + "t",
        constant="c",
        rare=gaps,
    )
    assert found == [["left", "hour", "arrived"], ["is_large", "size"]]


def test_where_all_columns_agree_none_is_outvoted():
    kinds = np.arange(300) % 3
    assert repeated(a=kinds, b=kinds + 1, c=kinds * 2) == []


def test_the_flights_clock_columns_are_named_by_fit_show_and_the_page(command, data, tmp_path):
    table, run = tmp_path / "flights.csv", tmp_path / "run.h5"
    pd.read_csv(data / "flights.csv.gz", nrows=4000).to_csv(table, index=False)
    said = [command("fit", table, "-r", 1.2, "--max-passes", 1, "-o", run), command("show", run)]
    command("report", run)
    for text in [*said, run.with_suffix(".html").read_text()]:
        assert "dep_time, sched_dep_time, arr_time, sched_arr_time, hour" in " ".join(text.split())


def test_a_table_with_a_multi_select_column_is_fitted_and_scored_as_baskets_are():
    baskets = [["golf", "yoga"], ["golf"], ["run", "swim", "yoga"], ["run"]] * 10
    frame = pd.DataFrame({"town": ["a", "a", "b", "b"] * 10, "hobby": list(map(";".join, baskets))})
    baskets = [{town, *hobbies} for town, hobbies in zip(frame["town"], baskets, strict=True)]
    model = CLOPE(repulsion=2, multi="hobby").fit(frame)
    assert model.run_.repeated_columns == []
    np.testing.assert_allclose(model.surprise(frame), CLOPE(repulsion=2).fit(baskets).surprise(baskets))
