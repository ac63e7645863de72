"""The columns that are left out of the clustering, and carried beside the rows."""

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.text import shown
from mpiclope.data.arrays import text_array, text_buffers
from mpiclope.data.codebook import Field
from mpiclope.data.columns import MANY_VALUES, Column, Measure, Table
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
    if len(column.values) > MANY_VALUES and not options.fold_case:
        trimmed = _identifier(column).deduplicated()
        if text_buffers(trimmed.values)[1].max(initial=0) < 128:  # ASCII, so there are no accents to compose
            for marker in options.markers:
                if (gaps := trimmed.holds(marker)) is not None:
                    trimmed = replace(trimmed, codes=np.where(gaps, -1, trimmed.codes))
            return trimmed.pruned()
    column = column.deduplicated()
    return column.renamed([text or None for text in comparable_texts(column, options)])


def _identifier(column: Column) -> Column:
    """The column as trimmed text. It may have millions of values, so plain ones are left as they are."""
    if not pa.types.is_floating(column.values.type):
        texts = column.values if column.is_text else column.values.cast(pa.large_string())
        offsets, data = text_buffers(texts)
        ends = data.take(np.append(offsets[:-1], offsets[1:] - 1), mode="clip") if len(data) else data
        if data.max(initial=0) < 128 and ends.min(initial=127) > ord(" "):
            return replace(column, values=texts)
    return replace(column, values=text_array(column.texts()), distinct=False)
