"""A CLOPE run as plain data: the JSON of `show`, from which the listing and the page are made."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mpiclope.report.listing import Selection, with_classes
from mpiclope.report.run import verdict
from mpiclope.report.run.profiles import Profile
from mpiclope.report.run.view import RunView


def describe(view: RunView, selection: Selection) -> dict[str, Any]:
    """docs/reports.md lists the keys."""
    run, contrasts = view.run, view.contrasts
    chosen = np.array(selection.among(view.ranked(selection.sort)), int)
    clusters = _clusters(view, chosen, selection.items)
    letters = {label: family.letter for family in view.families for label in family.clusters}
    for cluster in clusters:
        label = cluster["cluster"]
        if view.stability is not None:
            cluster["stability"] = _plain(view.stability[label])
        if letters:
            cluster["family"] = letters[label]
        if view.profiles:
            cluster["profiles"] = {profile.column: _entry(profile, label) for profile in view.profiles}
    summary: dict[str, Any] = {
        "transactions": view.n_rows,
        "clustered": contrasts.rows,
        "empty": int(np.count_nonzero(run.labels < 0)),
        "row": view.words.row,
        "weighted": view.is_weighted,
        "n_items": len(run.codebook),
        "mean_length": float(contrasts.overall.sum()),
        "n_clusters": run.n_clusters,
        "repulsion": run.settings.repulsion,
        "profit": run.clustering.profit,
        "converged": run.clustering.converged,
        "regrouped": run.mixture is not None,
        "notes": run.method_notes,
        "warnings": list(verdict.warnings(view)),
        "found": verdict.found(view),
        "findings": list(verdict.findings(view)),
        "trust": list(verdict.trust(view)),
        "repeated_columns": run.repeated_columns,
        "levels": list(_levels(view)),
        "families": [family._asdict() for family in view.families],
        "profiles": [_whole(view, profile, selection.sort) for profile in view.profiles],
        "by_size": selection.sort is None and not selection.clusters,
        "truth": None,
        "clusters": clusters,
    }
    return with_classes(summary, run.labels, run.input.truth, run.row_weights)


def _clusters(view: RunView, chosen: np.ndarray, most: int) -> list[dict[str, Any]]:
    contrasts, exact, texts = view.contrasts, view.run.codebook.item_names, view.words.items
    traits = contrasts.traits(chosen, most)
    items = [
        {"item": exact[item], "count": count, "share": share, "lift": lift, "text": texts[item]}
        for item, count, share, lift in _rows(traits.items, traits.counts, traits.shares, traits.lifts)
    ]
    measures = contrasts.sizes[chosen], contrasts.widths[chosen], contrasts.areas[chosen]
    rows = _rows(chosen, *measures, traits.starts[:-1], traits.starts[1:])
    return [
        {
            "cluster": label,
            "name": name,
            "size": n,
            "width": w,
            "area": s,
            "height": s / w,
            "items": items[at:end],
        }
        for name, (label, n, w, s, at, end) in zip(view.names(chosen), rows, strict=True)
    ]


def _rows(*columns: np.ndarray) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns), strict=True)


def _levels(view: RunView) -> Iterator[dict[str, Any]]:
    if (tree := view.fitted.tree) is not None:
        for k in range(1, len(tree) + 1):
            gain = tree.gain(k)
            yield {
                "k": k,
                "gain": _plain(gain.bits),
                "error": _plain(gain.error),
                "kept": _plain(tree.kept(k)),
            }


def _whole(view: RunView, profile: Profile, sort: str | None) -> dict[str, Any]:
    """`values` leads with the one that the clusters are sorted by, or differ most in."""
    figures = profile.telling
    if sort is not None and (named := view.figure_named(sort))[0] is profile:
        figures = list(dict.fromkeys([named[1], *figures]))
    values = [profile.values[figure] for figure in figures] if profile.values else []
    return {"column": profile.column, "values": values, "whole": _entry(profile, -1)}


def _entry(profile: Profile, line: int) -> dict[str, Any]:
    lows, highs = profile.intervals
    key = "share" if profile.values else "mean"
    figures = [
        {key: _plain(figure), "low": _plain(low), "high": _plain(high), "side": side}
        for figure, low, high, side in _rows(
            profile.figures[line], lows[line], highs[line], profile.sides[line]
        )
    ]
    entry = {"known": profile.known[line].item()}
    if profile.quartiles is None:
        return entry | {"shares": dict(zip(profile.values, figures, strict=True))}
    return (
        entry
        | figures[0]
        | dict(zip(("q1", "median", "q3"), map(_plain, profile.quartiles[line]), strict=True))
    )


def _plain(number: float) -> float | None:
    """JSON has no NaN."""
    return float(number) if math.isfinite(number) else None
