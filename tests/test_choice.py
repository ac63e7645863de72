"""The choice of a way, from made-up times."""

from types import SimpleNamespace

from mpiclope.engine.choice import Pauses, WayChoice
from mpiclope.options.fit import Settings

ROWS, BLOCK = 1_000_000, 10_000


def way_after(paces, settings=None, moves=1, length=5, n_bytes=0):
    """After blocks that took these seconds a row."""
    rows = SimpleNamespace(ranks=SimpleNamespace(size=2), n_filled=ROWS, n_cells=length * ROWS)
    choice = WayChoice(rows, settings or Settings(2))
    for number, pace in enumerate(paces):
        choice.after_block(number * BLOCK, (number + 1) * BLOCK, moves, pace * BLOCK, n_bytes)
    return choice.way


def test_rows_are_dealt_once_the_fit_is_sure_to_be_long():
    assert way_after([1e-6, 1e-6]) == "rows"
    assert way_after([1e-7] * 50) == "root"
    assert (way_after([5e-7] * 9), way_after([5e-7] * 9, moves=BLOCK)) == ("rows", "root")
    assert way_after([1e-7, 1e-5, 1e-7]) == "root"
    assert way_after([1e-7] * 90 + [1e-6] * 9, moves=0) == "root"


def test_the_root_never_holds_a_large_input_alone():
    assert way_after([], length=68) == "rows"


def test_clusters_are_tried_once_at_a_slow_pace_and_kept_while_they_pay():
    slow, large = [4e-6] * 2, {"length": 68, "n_bytes": 70 << 20}
    assert way_after(slow, length=68) == "rows"
    assert way_after(slow, **large) == "clusters"
    assert way_after([*slow, *[3e-6] * 20, 9e-6, 9e-6], **large) == "clusters"
    assert way_after([*slow, *[3e-6] * 50, 1e-6], **large) == "rows"
    assert way_after([*slow, 6e-6, 6e-6, *slow * 3], **large) == "rows"


def test_a_window_alone_deals_the_clusters():
    assert way_after([1e-6] * 5, Settings(2, window=8)) == "clusters"


def test_pauses_lengthen_while_windows_lose_and_end_when_they_gain():
    pauses, paused = Pauses(), ""
    for seconds in [2] * 11 + [0.6] * 7 + [1.5, 0.6]:
        paused += "p" if pauses.is_on() else "w"
        if paused[-1] == "w":
            pauses.after_windows(seconds, 1)
    assert paused == "wpwppwppppwppppppppw"
    for seconds in 0.6, 1.5:
        pauses.after_windows(seconds, 1)
        assert not pauses.is_on()
