"""A CLOPE run as terminal lines. A `summary` is the JSON of `show`."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mpiclope.core.text import amount, counted, printable, shorten
from mpiclope.records.run import Run
from mpiclope.report.listing import closing_lines
from mpiclope.report.run import tables
from mpiclope.report.run.summary import describe
from mpiclope.report.run.view import RunView
from mpiclope.report.table import percent, times

__all__ = ["describe", "lines", "load"]
LONGEST_ITEM = 100
_WIDTH = 99  # of a sentence's lines


def load(path: Path, **level: Any) -> RunView:
    return RunView(Run.load(path), **level)


def lines(summary: dict[str, Any]) -> Iterator[str]:
    row = summary["row"]
    empty = [f"In no cluster: {counted(summary['empty'], f'empty {row}')}."] if summary["empty"] else []
    n_rows = summary["transactions"]
    count = f"{row}s" if n_rows is None else counted(n_rows - summary["empty"], row)
    weight = f" (a weight of {amount(summary['clustered'])})" * summary["weighted"]
    rule = f"; r = {summary['repulsion']:g}, profit {summary['profit']:.9g}" * (not summary["regrouped"])
    contents = f"{count}{weight} and {counted(summary['n_items'], 'item')}"
    yield f"{counted(summary['n_clusters'], 'cluster')} of {contents}{rule}"
    yield from _wrapped([*summary["warnings"], *empty, *summary["trust"]])
    if summary["findings"]:
        yield from ("", *_wrapped(summary["findings"]))
    if summary["clusters"]:
        yield from ("", *_overview_lines(summary))
        for profile in summary["profiles"]:
            yield from ("", f"Profile of {printable(profile['column'])}")
            yield from tables.profile_table(summary, profile).lines()
        yield from _item_lines(summary)
    yield from closing_lines(summary, summary["clustered"], row)


def _wrapped(sentences: Iterable[str]) -> Iterator[str]:
    for sentence in sentences:
        yield from textwrap.wrap(printable(sentence), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _overview_lines(summary: dict[str, Any]) -> Iterator[str]:
    rows = tables.overview_table(summary).lines()
    yield next(rows)
    for title, members in tables.grouped(summary):
        yield from [printable(title)] if title else []
        yield from islice(rows, len(members))
    yield from rows


def _item_lines(summary: dict[str, Any]) -> Iterator[str]:
    if any(cluster["items"] for cluster in summary["clusters"]):
        yield "\nCluster  Share    Lift  Item"
    for cluster in tables.in_order(summary):
        start = cluster["cluster"]
        for item in cluster["items"]:
            text = printable(shorten(item["text"], LONGEST_ITEM))
            yield f"{start:>7}  {percent(item['share']):>5} {times(item['lift']):>7}  {text}"
            start = ""
