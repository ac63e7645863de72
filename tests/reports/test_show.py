import json
import sys

import pytest

from mpiclope.core.errors import InputError
from mpiclope.core.files import create_hdf5

SHOP = """\
2 clusters of 5 baskets and 4 items; r = 2, profit 0.5
100% of the baskets are in clusters of fewer than 5; a lower r or -k gives larger ones. Leave out
  -r to have it chosen.
In no cluster: 1 empty basket.
These clusters were not tested against chance: a fit with -r divides even random baskets. One
  without it tests its result.

Cluster  Baskets  Of all  Mean items  Name
      1        3   60.0%         2.7  beer
      0        2   40.0%         2.5  tea
    all        5    100%         2.6

Cluster  Share    Lift  Item
      1   100%     1.7  beer
           67%     1.1  nuts
          100%     1.0  bag
      0   100%     2.5  tea
          100%     1.0  bag
           50%     0.8  nuts

Classes in class: purity 80.0% (4 of 5; base rate 60.0%), ARI 0.167, NMI 0.433

Cluster  Rows  Purity  day  night
      1     3   66.7%    1      2
      0     2  100.0%    2      0
"""


@pytest.fixture(scope="module")
def many(store, tmp_path_factory):
    """3,000 clusters in 40 classes. Cluster 7 has three rows, and each of the others one."""
    labels = [*range(3000), 7, 7]
    baskets, classes = [[f"item {k}", "bag"] for k in labels], [f"c{t % 40}" for t in range(len(labels))]
    return store(tmp_path_factory.mktemp("many") / "many.h5", baskets, labels, classes)


def test_a_listing_worked_by_hand(command, shop):
    assert command("show", shop) == command("show", shop, "--truth") == SHOP


def test_json_has_the_same_figures_in_full(command, shop):
    summary = json.loads(command("show", shop, "--json", "--items", 1))
    beer = {"item": "beer", "count": 3, "share": 1.0, "lift": pytest.approx(5 / 3), "text": "beer"}
    classes = {"night": 2, "day": 1}
    first = {
        "cluster": 1,
        "name": "beer",
        "size": 3,
        "width": 3,
        "area": 8,
        "height": 8 / 3,
        "items": [beer],
        "classes": classes,
    }
    assert summary["clusters"][0] == first
    assert (summary["transactions"], summary["clustered"], summary["truth"]["purity"]) == (6, 5, 0.8)


def test_thousands_of_clusters_fill_a_few_screens(command, many):
    text = command("show", many)
    assert len(text.splitlines()) < 120 and max(map(len, text.splitlines())) < 100
    assert "Not listed: 2,975 clusters with 2,975 baskets (99%)" in text
    assert "c0 (1), c1 (1), c7 (1)" in text


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ([], [7, *range(7), *range(8, 3000)]),
        (["--top", 2], [7, 0]),
        (["--top", 0], []),
        (["--cluster", 2999, 7, "--cluster", 7], [2999, 7]),
    ],
)
def test_choosing_clusters(command, many, options, labels):
    summary = json.loads(command("show", many, "--json", *options))
    assert [cluster["cluster"] for cluster in summary["clusters"]] == labels
    text = command("show", many, "--items", 1, *(options or ["--all"]))
    assert [int(line.split()[-1]) for line in text.splitlines() if "  item " in line] == labels * 2


def test_no_items_gives_a_line_a_cluster(command, shop):
    text = command("show", shop, "--items", 0)
    assert "2.7  beer\n      0" in text and "Lift" not in text


def test_names_cannot_steer_the_terminal(command, store, tmp_path):
    name = "a\x1b[2J\nb\x9b"
    path = store(tmp_path / "run.h5", [[name], ["x"]], [0, 1], [name, "y"], truth_name=name)
    text = command("show", path)
    assert text.count(r"a\x1b[2J\nb\x9b") == 4 and text.replace("\n", "").isprintable()
    printed = command("show", path, "--json")
    assert printed.strip().isprintable() and json.loads(printed)["clusters"][0]["items"][0]["item"] == name


def test_refusals_name_the_cause(command, store, shop, tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n")
    with create_hdf5(tmp_path / "saved.h5", "checkpoint"):
        pass
    for words, cause in [
        ([shop, "--cluster", 2], "no cluster 2: the labels run from 0 to 1"),
        ([shop, "--top", -1], "whole number"),
        ([store(tmp_path / "plain.h5", [["a"]], [0]), "--truth"], "holds no classes"),
        ([tmp_path / "absent.h5"], "No such file"),
        ([tmp_path / "table.csv"], "table.csv is not a stored result"),
        ([tmp_path / "saved.h5"], "is a checkpoint file"),
    ]:
        with pytest.raises(InputError, match=cause):
            command("show", *words)


def test_two_ranks_print_once_and_load_no_plotting(mpiclope, shop):
    done = mpiclope("show", shop, ranks=2, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout == SHOP
    assert "h5py" in done.stderr and not any(name in done.stderr for name in ("matplotlib", "pandas"))


def test_a_reader_that_leaves_early_causes_no_error(python, many):
    pipeline = ["bash", "-o", "pipefail", "-c", '"$0" -m mpiclope show "$1" --all | head -1', sys.executable]
    launch = f"import subprocess, sys; sys.exit(subprocess.call({[*pipeline, str(many)]!r}))"
    done = python("-c", launch)
    assert done.stdout.startswith("3,000 clusters") and not done.stderr
