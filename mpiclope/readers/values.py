"""What a cell of a table stands for: a number for its bin, and a date for its one spelling."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from mpiclope.data.arrays import code_type, text_array
from mpiclope.data.codebook import ITEM_ROLES, Field
from mpiclope.data.columns import Baskets, Column, Parsed
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.dates import STYLES, moment_texts
from mpiclope.readers.numbers import bin_names, value_numbers, words_among
from mpiclope.readers.plan import ReadingPlan

_FAR = 5  # a judgement: so many times the width of the inner bins lies between them and a number that is far


def with_values(block: Parsed, plan: ReadingPlan) -> tuple[Parsed, list[int]]:
    """The block with the texts that become items, and for each column `_as_values`' count."""
    if isinstance(block, Baskets):
        return replace(block, cells=block.cells.deduplicated()), []
    pairs = zip(plan.fields, block.columns, strict=True)
    found = [
        _as_values(f, column, plan.options) if f.role in ITEM_ROLES else (column, 0) for f, column in pairs
    ]
    return replace(block, columns=[column for column, _ in found]), [far for _, far in found]


def _as_values(field: Field, column: Column, options: ReadOptions) -> tuple[Column, int]:
    """The column with the texts that become items, and how many cells are far outside the fitted numbers."""
    if field.role != "numeric" and field.notation not in STYLES:
        return column.deduplicated(), 0
    if field.role != "numeric":
        seconds = value_numbers(column := column.deduplicated(), field.notation, options)
        moments = moment_texts(np.nan_to_num(seconds), field.notation)
        texts = np.where(np.isnan(seconds), np.array(column.texts(), object), moments).tolist()
        return column.renamed(texts), 0
    numbers = value_numbers(column, field.notation, options)
    words = words_among(column, numbers)
    texts = bin_names(field.edges, field.notation)
    texts += words.texts() if column.is_text else [""] * len(words.values)
    by_value = np.zeros(len(numbers), code_type(len(texts)))
    for edge in field.edges:
        by_value += numbers > _widened(edge, column.values.type == pa.float32())
    by_value[np.isnan(numbers)] = words.codes.astype(by_value.dtype) + len(field.edges) + 1
    is_far = _far(field, numbers)
    n_far = int(column.spread(is_far, False).sum()) if is_far.any() else 0
    return Column(column.name, column.spread(by_value, -1), text_array(texts)).pruned(), n_far


def _widened(edge: float, is_single: bool) -> float:
    """A number at an edge stays in its bin, though one of the two went through a float32."""
    single = np.float32(edge if abs(edge) < 2**24 else 0)
    if not single or not (is_single or float(single) == edge):
        return edge
    return max(edge, float(single) if is_single else float(str(single)))


def _far(field: Field, numbers: np.ndarray) -> np.ndarray:
    """Runs that were stored without a span have only their edges."""
    ends = field.edges if len(field.edges) > 1 else field.span
    if not ends or ends[0] == ends[-1]:
        return np.zeros(0, bool)
    reach = _FAR * (ends[-1] - ends[0])
    return (numbers < min([ends[0] - reach, *field.span])) | (numbers > max([ends[-1] + reach, *field.span]))
