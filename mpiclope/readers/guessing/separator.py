"""Guesses the mark between the fields of delimited text."""

import re
from collections.abc import Sequence

from mpiclope.data.codebook import Codebook
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, python_rows, usual_width


def find_separator(lines: Sequence[str], name: str, like: Codebook | None) -> str:
    """The mark that cuts the most lines, most evenly. With no such mark, the file's suffix or a space."""
    lines = [line for line in lines[:200] if line.strip() and not line.startswith("# ")]
    text, scores = "".join(lines), {}
    for mark in (mark for mark in "\t;|," if mark in text):
        rows = [row for _, row in python_rows(lines, mark)]
        rows = rows[len(rows) // 4 if len(rows) > ENOUGH_ROWS else 0 :]  # below any title
        width, regular = usual_width(rows)
        cut = sum(len(row) > 1 for row in rows) / len(rows)
        # Where semicolons or tabs cut every row, the commas are decimal marks or inside the text.
        scores[mark] = (round(cut, 2), width > 1 and regular > 0.9, mark in "\t;", width)
    best = max(scores, key=scores.__getitem__, default=" ")
    cut = scores[best][0] if scores else 0
    if best in " \t" and re.fullmatch(r"[-\d\s]*", text[len(text) // 2 :]) and re.search(r"\d +\d", text):
        return " "  # whole numbers between spaces are FIMI baskets, whatever the file's name
    if like is not None and like.options.separator and cut < 0.5:
        return like.options.separator
    suffix = re.search(r"\.(csv|tsv|tab)(\.\w+)?$", name.lower())
    if cut >= (0.05 if best == "," else 0.2) or (" " not in text and not suffix):
        return best
    return " " if not suffix else "," if suffix[1] == "csv" else "\t"
