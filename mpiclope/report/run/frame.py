"""A run's clusters as a table with a row a cluster: what `export --clusters` writes and `summary()` gives."""

import numpy as np
import pyarrow as pa

from mpiclope.data.arrays import text_array, to_arrow
from mpiclope.data.columns import column_names
from mpiclope.report.run.view import RunView


def clusters_table(view: RunView, sort: str | None = None) -> pa.Table:
    """By label, or from the highest figure of a profile. docs/export.md lists the columns."""
    contrasts = view.contrasts
    labels = np.arange(view.run.n_clusters) if sort is None else view.ranked(sort)
    numbers = [("rows", contrasts.sizes), ("share", contrasts.sizes / contrasts.rows)]
    for profile in view.profiles:
        numbers += zip(profile.headings, profile.figures.T, strict=True)
    if not view.words.is_table:
        numbers.append(("mean_items", contrasts.areas / contrasts.sizes))
    if view.stability is not None:
        numbers.append(("stability", view.stability))
    details = []
    for profile in view.profiles:
        details.append((f"known({profile.column})", profile.known))
        for heading, low, high in zip(profile.headings, *(ends.T for ends in profile.intervals), strict=True):
            details += [(f"low({heading})", low), (f"high({heading})", high)]
        if profile.quartiles is not None:
            headings = (f"{quartile}({profile.column})" for quartile in ("q1", "median", "q3"))
            details += zip(headings, profile.quartiles.T, strict=True)

    def taken(columns: list[tuple[str, np.ndarray]]) -> list[tuple[str, pa.Array]]:
        return [(name, to_arrow(cells := values[labels], np.isfinite(cells))) for name, values in columns]

    columns = [("cluster", to_arrow(labels)), ("name", text_array(view.names(labels))), *taken(numbers)]
    if view.families:
        titles = {label: f"{each.letter}: {each.name}" for each in view.families for label in each.clusters}
        columns.append(("family", text_array([titles[label] for label in labels.tolist()])))
    names, arrays = zip(*columns, *taken(details), strict=True)
    return pa.Table.from_arrays(list(arrays), column_names(names, len(names)))
