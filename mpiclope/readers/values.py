"""What a cell of a table stands for: a number for its bin, and a date for its one spelling."""

import numpy as np
import pyarrow as pa

from mpiclope.data.arrays import code_type, text_array
from mpiclope.data.codebook import Field
from mpiclope.data.columns import Column
from mpiclope.options.reading import DEFAULT_BINS, ReadOptions
from mpiclope.readers.dates import STYLES, moment_texts
from mpiclope.readers.numbers import bin_names, value_numbers, words_among
from mpiclope.readers.parallel.job_table import OrderedNumbers

_FAR = 5  # a judgement: so many times the width of the inner bins lies between them and a number that is far


def with_bins(field: Field, numbers: OrderedNumbers, options: ReadOptions) -> Field:
    """Collective. The bins are about equally full, and each but the last ends in a number that occurs."""
    if not numbers.count:
        return field
    bins = options.bins or DEFAULT_BINS
    places = -(-np.arange(1, bins) * numbers.count // bins) - 1
    least, *edges, greatest = numbers.at(np.array([0, *places, numbers.count - 1])).tolist()
    if greatest in edges:
        below_top = numbers.count_up_to(np.array([np.nextafter(greatest, -np.inf)]))
        edges = np.minimum(edges, numbers.at(below_top - 1)).tolist() if below_top[0] else []
    return field._replace(edges=tuple(sorted(set(edges))), span=(least, greatest))


def as_values(field: Field, column: Column, options: ReadOptions) -> tuple[Column, int]:
    """The column with the texts that become items, and how many cells are far outside the fitted numbers."""
    if field.role != "numeric" and field.notation not in STYLES:
        return column.deduplicated(), 0
    if field.role != "numeric":
        seconds = value_numbers(column := column.deduplicated(), field.notation, options)
        pairs = zip(
            moment_texts(np.nan_to_num(seconds), field.notation),
            column.texts(),
            np.isnan(seconds),
            strict=True,
        )
        return column.renamed([text if is_word else moment for moment, text, is_word in pairs]), 0
    numbers = value_numbers(column, field.notation, options)
    words = words_among(column, numbers)
    texts = [
        *bin_names(field.edges, field.notation),
        *(words.texts() if column.is_text else [""] * len(words.values)),
    ]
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
    return (
        max(edge, float(single) if is_single else float(str(single)))
        if single and (is_single or float(single) == edge)
        else edge
    )


def _far(field: Field, numbers: np.ndarray) -> np.ndarray:
    """Runs that were stored without a span have only their edges."""
    ends = field.edges if len(field.edges) > 1 else field.span
    if not ends or ends[0] == ends[-1]:
        return np.zeros(0, bool)
    reach = _FAR * (ends[-1] - ends[0])
    return (numbers < min([ends[0] - reach, *field.span])) | (numbers > max([ends[-1] + reach, *field.span]))
