import io

import pandas as pd
import pytest

from mpiclope import CLOPE, InputError


@pytest.fixture(scope="module")
def model(subscribers):
    return CLOPE(n_clusters=6, id="customer", profile=["left", "spend"]).fit(pd.read_csv(subscribers.table))


def test_the_summary_is_the_exported_table(model, command, subscribers):
    exported = pd.read_csv(io.StringIO(command("export", subscribers.run, "--clusters", "-")))
    pd.testing.assert_frame_equal(model.summary().infer_objects(), exported.astype({"stability": float}))
    assert model.summary(names={1: "mine"})["name"].tolist()[:2] == [exported["name"][0], "mine"]
    with pytest.raises(InputError, match="no cluster 6"):
        model.summary(names={6: "mine"})


def test_a_fitted_model_displays_its_clusters_and_another_its_parameters(model):
    html = model._repr_mimebundle_()["text/html"]
    assert html == model._repr_html_() and "1,500 rows fall into 6 clusters" in html
    assert all(name in html for name in model.summary()["name"])
    assert "repulsion" in CLOPE(repulsion=3)._repr_mimebundle_()["text/html"]
    assert "<img" not in CLOPE(repulsion=2).fit([{"<img>"}, {"b"}])._repr_html_()


def test_a_profile_with_gaps_is_shown_where_it_is_known(tmp_path):
    frame = pd.DataFrame({"a": ["x", "y"] * 10, "none": float("nan"), "some": ["u", None] * 10})
    model = CLOPE(repulsion=2, profile=["none", "some"]).fit(frame)
    assert model.summary()["some=u"].fillna(-1).tolist() == [1, -1]
    model.report(tmp_path / "page.html")
    assert "none has no value in any clustered row." in (tmp_path / "page.html").read_text()


def test_report_writes_the_page(model, tmp_path):
    model.report(tmp_path / "page.html", names={0: "mine"})
    assert "<h4>mine</h4>" in (tmp_path / "page.html").read_text()
    with pytest.raises(InputError, match=r"must end in \.html"):
        model.report(tmp_path / "data.csv")


@pytest.mark.parametrize(
    "keys",
    [
        [30, 10, 20],
        [3.5, 1.0, 2.0],
        ["c", "a", "b"],
        pd.to_datetime(["2020-03-01", "2020-01-01", "2020-02-01"]),
    ],
)
def test_keys_line_labels_up_with_their_baskets(keys):
    c, a, b = keys
    frame = pd.DataFrame({"who": [c, a, c, b, a, b], "what": ["tea", "saw", "milk", "tea", "nail", "milk"]})
    model = CLOPE(repulsion=2, basket="who", item="what").fit(frame)
    assert frame["who"].map(pd.Series(model.labels_, model.keys_)).tolist() == [0, 1, 0, 0, 1, 0]
    model.partial_fit(frame[frame["who"] == a])
    assert (list(model.keys_), model.labels_.tolist()) == ([a], [1])
    assert not hasattr(CLOPE(repulsion=2).fit(frame), "keys_")
