"""The columns that are left out of the clustering, and carried beside the rows."""

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.text import shown
from mpiclope.data.arrays import are_tidy, text_array, text_buffers, to_arrow
from mpiclope.data.codebook import Field
from mpiclope.data.columns import Column, Measure, Table
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.numbers import cell_numbers, value_numbers
from mpiclope.readers.spellings import comparable_texts


def carried(table: Table, fields: Sequence[Field], private: Set[str], options: ReadOptions) -> dict[str, Any]:
    """A block's `truth`, `identifiers` and `profiles`. Only a profile of numbers has a notation."""
    found: dict[str, Any] = {"truth": None, "identifiers": [], "profiles": []}
    for field, column in zip(fields, table.columns, strict=True):
        if field.role == "truth":
            found["truth"] = classes(column, options).in_order()
        elif field.role in ("basket", "id"):
            found["identifiers"].append(replace(_identifier(column), private=column.name in private))
        elif field.role == "profile" and not field.notation:
            found["profiles"].append(classes(column, options).in_order())
        elif field.role in ("profile", "profile_sum"):
            numbers = value_numbers(column, field.notation, options)
            found["profiles"].append(Measure(column.name, column.spread(numbers, np.nan)))
    return found


def weights_of(column: Column, mark: str, first: int, options: ReadOptions) -> np.ndarray:
    weights = cell_numbers(column, options, mark, first)
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        raise InputError(f"row {first + row + 1:,}, column {shown(column.name)}: a weight must be 0 or more")
    return weights


def classes(column: Column, options: ReadOptions) -> Column:
    """The column with each text listed once, and with code -1 for everything that means missing."""
    if options.fold_case:
        column = column.deduplicated()
        return column.renamed([text or None for text in comparable_texts(column, options)])
    column = _identifier(column).deduplicated()
    longest = max(len(marker.encode()) for marker in options.markers)
    short = np.flatnonzero(np.diff(text_buffers(column.values)[0]) <= longest)
    gaps = short[[text in options.markers for text in column.values.take(to_arrow(short)).to_pylist()]]
    return (
        replace(column, codes=np.where(np.isin(column.codes, gaps), -1, column.codes)).pruned()
        if len(gaps)
        else column
    )


def _identifier(column: Column) -> Column:
    """The column as trimmed text. It may have millions of values, so plain ones are left as they are."""
    if not pa.types.is_floating(column.values.type):
        texts = column.values if column.is_text else column.values.cast(pa.large_string())
        if are_tidy(texts):
            return replace(column, values=texts)
    return replace(column, values=text_array(column.texts()), distinct=False)
