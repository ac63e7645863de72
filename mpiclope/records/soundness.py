"""Whether the numbers from a file fit together. Each check raises ValueError, which `open_record` reports.

Kernels do not check bounds, so a wrong index would crash them, and files of version 1 have no checksums.
"""

import numpy as np

from mpiclope.data.codebook import Codebook
from mpiclope.data.dataset import InputDescription
from mpiclope.data.histograms import Histograms
from mpiclope.data.mixture import Mixture


def require(is_sound: object, what: str) -> None:
    if not is_sound:
        raise ValueError(f"its {what} do not fit the rest")


def are_within(values: np.ndarray, low: int, end: int) -> bool:
    """Whether they are a list of whole numbers in `range(low, end)`."""
    is_list = values.ndim == 1 and values.dtype.kind in "iu"
    return is_list and (not len(values) or bool(low <= values.min() and values.max() < end))


def are_starts(starts: np.ndarray, n_lists: int, n_values: int) -> bool:
    """Whether they cut so many values into so many lists."""
    has_ends = starts.shape == (n_lists + 1,) and starts[0] == 0 and starts[-1] == n_values
    return bool(has_ends and starts.dtype.kind == "i" and (starts[1:] >= starts[:-1]).all())


def check_codebook(codebook: Codebook) -> None:
    if (columns := codebook.item_columns) is not None:
        require(len(columns) == len(codebook) and are_within(columns, 0, len(codebook.fields)), "columns")


def check_rows(labels: np.ndarray, n_clusters: int, about: InputDescription) -> None:
    require(are_within(labels, -1, n_clusters), "labels")
    beside = about.truth, about.row_weights, *about.profiles
    require(all(column is None or len(column) == len(labels) for column in beside), "labels")


def check_clusters(held: Histograms, ages: np.ndarray, n_items: int) -> None:
    require(are_starts(held.starts, len(held), len(held.items)) and held.widths.all(), "clusters")
    require(are_within(held.items, 0, n_items) and held.counts.shape == held.items.shape, "items")
    is_rising = held.items[1:] > held.items[:-1]
    is_rising[held.starts[1:-1] - 1] = True
    require(is_rising.all(), "items")
    if len(held):  # a row has at least one item, and none twice
        most, areas = (
            each.reduceat(held.counts, held.starts[:-1], dtype=np.int64) for each in (np.maximum, np.add)
        )
        require((held.counts > 0).all() and ((most <= held.sizes) & (held.sizes <= areas)).all(), "counts")
    require(np.array_equal(np.sort(ages), np.arange(len(held))), "ages")


def check_mixture(mixture: Mixture, n_clusters: int) -> None:
    """It may know fewer items than the run, whose later ones it ignores."""
    n_components, n_items = len(mixture.labels), max(len(mixture.starts) - 1, 0)
    n_blocks, rest = divmod(len(mixture.per_item), max(n_components, 1))
    blocks = np.zeros(n_items, np.int32) if mixture.blocks is None else mixture.blocks
    require(
        n_components
        and not rest
        and are_starts(mixture.starts, n_items, len(mixture.components))
        and are_within(mixture.components, 0, n_components)
        and are_within(mixture.labels, 0, n_clusters)
        and are_within(blocks, 0, n_blocks)
        and (len(blocks), len(mixture.weights), len(mixture.per_row))
        == (n_items, len(mixture.components), n_components)
        and not any(np.isnan(each).any() for each in (mixture.weights, mixture.per_row, mixture.per_item)),
        "mixture's components",
    )
