"""Each method with each option on each layout, through the commands. Small enough to run in the tests."""

import signal
from pathlib import Path
from unittest.mock import patch

import pytest
from reading import as_csv, baskets, survey

from mpiclope.cli.main import parse
from mpiclope.core.errors import InputError, Interrupted
from mpiclope.methods.regrouping import labelled
from mpiclope.records.run import Run

_BASKETS = [*baskets(80), ["?"]]
LAYOUTS = {
    "table": [*survey(80), ["P80", "?", "?", "?"]],
    "baskets": _BASKETS,
    "long": [["order", "item"], *([key, item] for key, row in enumerate(_BASKETS) for item in row)],
}
METHODS = ["--method clope", "--method p-clope --blocks 2", "--method rw-clope --replicas 2", "--replicas 2"]
OPTIONS = [
    "-r 2 --shuffle",
    "-r 2 -k 3",
    "-r 2 --polish",
    "-r 2 --window 3",
    "-r 2 --polish --distribute rows",
    "-k 4 --polish --shuffle --window 5",
    "--seed 1",
]


def command(ranks, line):
    """Collective, in this process."""
    args = parse(line.split())
    args.run(ranks, args)


def signalled_labelling(*arguments):
    """A mixture makes no passes over the input, so its signal comes here."""
    signal.raise_signal(signal.SIGUSR1)
    return labelled(*arguments)


def check(alone, ranks, layout, options):
    """Collective. A fit that is stopped alone and resumed on `ranks` gives the labels of an unbroken one."""
    Path("in.csv").write_text(as_csv(LAYOUTS[layout]))
    fit = f"fit in.csv {options} --resume -o"
    if "rw-clope" in options and (layout != "table" or "--polish" in options):
        with pytest.raises(InputError, match="weights"):
            command(ranks, f"{fit} run.h5")
        return
    if ranks.is_root:
        command(alone, f"{fit} whole.h5")
        command(alone, "predict whole.h5 in.csv --scores --labels alone.csv")
        with (
            patch(
                "mpiclope.cli.progress.ProgressDisplay.on_pass",
                lambda *_: signal.raise_signal(signal.SIGUSR1),
            ),
            patch("mpiclope.methods.stages.labelled", signalled_labelling),
            pytest.raises(Interrupted),
        ):
            command(alone, f"{fit} run.h5")
    command(ranks, f"{fit} run.h5")
    command(ranks, "predict run.h5 in.csv --scores --labels predicted.csv")
    command(ranks, "show run.h5")
    if ranks.is_root:
        whole, resumed = (Run.load(Path(name)).labels.tolist() for name in ("whole.h5", "run.h5"))
        assert (len(whole), whole[-1]) == (81, -1)
        assert resumed == whole
        assert Path("predicted.csv").read_text() == Path("alone.csv").read_text()
