"""The names that a user gives to clusters, and the CSV file that holds them."""

import csv
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path

from mpiclope.core.errors import InputError, refusing
from mpiclope.core.text import counted, for_spreadsheet, shown
from mpiclope.data.columns import plain
from mpiclope.records.run import Run


@dataclass(frozen=True)
class GivenNames:
    names: Mapping[int, str]
    source: str = "names"
    sizes: Mapping[int, float] = field(default_factory=dict)  # of the clusters that they were written for


def with_names(run: Run, given: GivenNames | None) -> Run:
    """A cluster that is left out keeps the name that it had."""
    if given is None:
        return run
    for label in given.names:
        if not (isinstance(label, Integral) and 0 <= label < run.n_clusters):
            labels = f"the labels run from 0 to {run.n_clusters - 1}"
            raise InputError(f"{given.source}: there is no cluster {label!r}: {labels}")
    for label, size in given.sizes.items():
        if not math.isclose(size, actual := run.histograms.sizes[label], rel_tol=1e-3, abs_tol=0.5):
            raise InputError(
                f"{given.source} is for other clusters: it gives cluster {label} {size:,.0f} rows, not "
                f"{actual:,.0f}. Pass the -k that it was exported with, or delete its column `rows`"
            )
    named = {int(label): str(name) for label, name in given.names.items() if name}
    return replace(run, names={**run.names, **named})


def read_names(path: Path) -> GivenNames:
    """It has the columns `cluster` and `name`. Others may follow, as in the file of `export --clusters`."""
    with refusing(f"cannot read {path}"), path.open(encoding="utf-8-sig", newline="") as file:
        try:
            header = file.readline()
            separator = max(",;\t", key=header.count)
            titles = list(map(plain, next(csv.reader([header], delimiter=separator), [])))
            return _from_rows(
                str(path), titles, csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
            )
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
        except csv.Error as error:
            raise InputError(f"{path} is not a CSV file, or has a stray quote: {error}") from None


def _from_rows(source: str, titles: list[str], rows: Iterable[list[str]]) -> GivenNames:
    if not {"cluster", "name"} <= set(titles):
        raise InputError(f"{source} must start with a line that has the headings cluster and name")
    names: dict[int, str] = {}
    sizes = {}
    for number, row in enumerate(rows, 2):
        cells = dict(zip(titles, map(str.strip, row), strict=False))
        if not any(cells.values()):
            continue
        label, name, place = cells.get("cluster", ""), cells.get("name", ""), f"{source}, row {number}"
        if any(row[len(titles) :]):
            raise InputError(f"{place} has {counted(len(row), 'cell')}: put a name with a comma in quotes")
        if not label.isdecimal():
            raise InputError(f"{place}: '{shown(label)}' is not a cluster's number")
        if int(label) in names:
            raise InputError(f"{place}: cluster {label} is named twice")
        names[int(label)] = name[1:] if name and for_spreadsheet(name[1:]) == name else name  # as exported
        if (size := cells.get("rows", "")).isdecimal():  # a spreadsheet may have reworded any other number
            sizes[int(label)] = float(size)
    return GivenNames(names, source, sizes)
