"""The page for one CLOPE run. What was found comes first, and how it was computed last."""

from collections.abc import Sized
from pathlib import Path
from typing import Any

import numpy as np

from mpiclope.core.text import counted, listed, shown
from mpiclope.data.quality import FEWEST_ROWS
from mpiclope.records.run import Run
from mpiclope.report import look, sections
from mpiclope.report.figures import convergence
from mpiclope.report.listing import Selection, class_unit
from mpiclope.report.page import Page
from mpiclope.report.run import figures, markup, tables
from mpiclope.report.run.summary import describe
from mpiclope.report.run.tables import Entry
from mpiclope.report.run.verdict import FIRM, LOOSE, fewer_clusters, has_no_groups
from mpiclope.report.run.view import RunView
from mpiclope.report.sections import which
from mpiclope.report.table import ReportTable, percent
from mpiclope.report.timings import add_timings

# The page's size is bounded by these, however many clusters and items there are.
SHOWN_IN_FULL = 64
LARGEST = 24  # the clusters shown if a run has more than SHOWN_IN_FULL
DRAWN = 32  # side by side in one figure
PROFILES_DRAWN = 12
HEAT_MAP_ITEMS = 60
WHOLE_COLUMN = 8  # the heat map has every value of a column that has no more than this
EXPORTED_ITEMS = 10
_METHODS = {"clope": "CLOPE", "p-clope": "p-CLOPE", "rw-clope": "RW-CLOPE"}


def page(path: Path, **level: Any) -> Page:
    return page_of(RunView(Run.load(path), **level), path)


@look.applied()
def page_of(view: RunView, path: Path | None = None) -> Page:
    """`path` is the run's file, if it has one."""
    run = view.run
    summary = describe(view, Selection(LARGEST if run.n_clusters > SHOWN_IN_FULL else None, items=0))
    page = sections.new_page(path, run.input, "Groups of similar " + summary["row"] + "s")
    _verdict(page, summary)
    if run.n_clusters:
        largest = view.contrasts.by_size[: min(DRAWN, len(summary["clusters"]))]
        _overview(page, view, largest, summary)
        _profiles(page, view, largest, summary)
        sections.add_classes(page, summary, f"{summary['row']}s")
        if summary["truth"] and run.n_clusters > 1:
            sections.add_sizes(page, summary, view.contrasts.sizes, largest, _unit(summary))
        _levels(page, view)
        _cards(page, view, summary)
        if run.n_clusters > 1:
            _heat_map(page, view, largest, summary)
    _method(page, run, summary)
    add_timings(page, run.execution, run.fit_seconds, {"Clusters held": run.clustering.clusters_held})
    _provenance(page, run)
    page.attachments.append(lambda: _full_tables(describe(view, Selection(items=EXPORTED_ITEMS))))
    return page


def _verdict(page: Page, summary: Entry) -> None:
    for warning in summary["warnings"]:
        page.warning(warning)
    page.paragraph(summary["found"], "lead")
    page.bullets(summary["findings"], "findings")
    page.bullets(summary["trust"], "trust")


def _overview(page: Page, view: RunView, largest: np.ndarray, summary: Entry) -> None:
    sizes, rows = view.contrasts.sizes, f"{summary['row']}s"
    sentences = [f"A cluster is a group of {rows} that are alike."]
    if len(view.run.names) < len(sizes):
        sentences.append("Its name says what sets it apart, and need not be true of every member.")
    if summary["families"]:
        sentences.append("A family is a group of clusters that are alike.")
    if len(summary["clusters"]) < len(sizes):
        held = np.cumsum(sizes[view.contrasts.by_size]) / summary["clustered"]
        sentences.append(f"It takes {np.searchsorted(held, 0.9) + 1:,} clusters to hold 90% of the {rows}.")
    if len(small := sizes[sizes < FEWEST_ROWS]) and not summary["weighted"]:
        share = percent(small.sum() / summary["clustered"])
        sentences.append(
            f"Under {FEWEST_ROWS} {rows}: {counted(len(small), 'cluster')}, with {share} in all."
        )
    if summary["empty"]:
        sentences.append(f"In no cluster: {counted(summary['empty'], 'empty ' + summary['row'])}.")
    page.section("The clusters", " ".join(sentences))
    caption = [_if_some(summary["clusters"], summary)]
    if view.stability is not None:
        caption.append(
            "Stability is how closely a refit finds the same members, from 0 to 1: "
            f"firm from {FIRM}, and loose under {LOOSE}."
        )
    if summary["profiles"]:
        caption.append("Small figures are 95% intervals. ▲ is clearly above the whole, and ▼ clearly below.")
    page.framed("clusters", markup.overview(summary), " ".join(caption))
    if len(summary["clusters"]) < len(sizes) and not summary["truth"]:
        sections.add_sizes(page, summary, sizes, largest, _unit(summary))


def _unit(summary: Entry) -> str:
    return "weight" if summary["weighted"] else f"{summary['row']}s"


def _if_some(drawn: Sized, summary: Entry) -> str:
    """Says so if clusters are left out."""
    return f"{which(drawn, summary['n_clusters'])}." if len(drawn) < summary["n_clusters"] else ""


def _titles(view: RunView, clusters: np.ndarray) -> list[str]:
    return [f"{label}: {name}" for label, name in zip(clusters.tolist(), view.names(clusters), strict=True)]


def _profiles(page: Page, view: RunView, largest: np.ndarray, summary: Entry) -> None:
    if view.profiles:
        summed = [field.name for field in view.run.codebook.fields if field.role == "profile_sum"]
        remark = f" Summed over each basket: {listed(summed)}." if summed else ""
        page.section("Profiles", f"These columns took no part in forming the clusters.{remark}")
    for number, (profile, entry) in enumerate(zip(view.profiles, summary["profiles"], strict=True), 1):
        name, table = f"profile-{number}", tables.profile_table(summary, entry)
        if len(largest) > 1 and number <= PROFILES_DRAWN:
            dot = "a share" if profile.values else "the mean"
            bars = "" if profile.values else " A grey bar spans the quartiles, with a tick at the median."
            page.figure(
                name,
                figures.profile(profile, largest, _titles(view, largest)),
                f"{_if_some(largest, summary)} A dot is {dot}, with its 95% interval, "
                f"and the dashed line is the whole.{bars}",
            )
        with page.folded(f"The figures for {shown(profile.column)}", is_open=name not in page.figures):
            page.framed(name, table.html(), f"Known counts the {summary['row']}s that have a value.")


def _levels(page: Page, view: RunView) -> None:
    tree = view.fitted.tree
    if tree is None or len(tree) < 3 or has_no_groups(view):
        return
    page.section(
        "How many clusters",
        f"The score says how much better than a single group the clusters describe {view.words.row}s that "
        f"were kept out of the fit. Where the curve flattens, more add little. {fewer_clusters(view)}",
    )
    caption = "The band is one standard error. The option -k N writes this page for any of these numbers."
    page.figure("levels", figures.levels(tree, view.run.n_clusters), caption)


def _cards(page: Page, view: RunView, summary: Entry) -> None:
    what = "value" if summary["row"] == "row" else "item"
    page.section(
        "What sets each apart",
        f"{_if_some(summary['clusters'], summary)} Each card has the {what}s that mark a cluster most. "
        f"Share is the part of the cluster that has the {what}, "
        f"and the tick on the bar is that part of all {summary['row']}s. "
        "A lift of 2 means twice as common as overall.",
    )
    page.markup(markup.cards(view, summary))


def _heat_map(page: Page, view: RunView, largest: np.ndarray, summary: Entry) -> None:
    contrasts, drawn = view.contrasts, set(largest.tolist())
    clusters = np.array([each["cluster"] for each in tables.in_order(summary) if each["cluster"] in drawn])
    telling = contrasts.telling_items(largest, min(HEAT_MAP_ITEMS * 2 // 3, 10 + 4 * len(largest)))
    if view.words.is_table:
        blocks = _by_column(view, telling)
    else:  # each item stands with the others of the cluster that has most of it
        homes = contrasts.shares(clusters, telling).argmax(axis=1)
        blocks = [telling[np.argsort(homes, kind="stable")].tolist()]
    items = np.concatenate(blocks)
    page.section(
        "Side by side",
        f"The share of each cluster's {summary['row']}s that have each of the most telling "
        f"{'values' if view.words.is_table else 'items'}. Orange is above the whole, and blue below.",
    )
    shares = np.column_stack([contrasts.shares(clusters, items), contrasts.overall[items]])
    texts, breaks = [view.words.items[item] for item in items], np.cumsum(list(map(len, blocks)))[:-1]
    figure = figures.heat_map(shares, texts, _titles(view, clusters), breaks.tolist())
    page.figure("heat-map", figure, _if_some(largest, summary))


def _by_column(view: RunView, telling: np.ndarray) -> list[list[int]]:
    """The values of the most telling columns that there is room for, in the input's order."""
    assert view.run.codebook.item_columns is not None
    blocks: dict[int, list[int]] = {}
    wanted, room = set(telling.tolist()), HEAT_MAP_ITEMS
    for column in dict.fromkeys(view.run.codebook.item_columns[telling].tolist()):
        items = view.words.in_order(column)
        items = items if len(items) <= WHOLE_COLUMN else [item for item in items if item in wanted]
        if len(items) <= room:
            blocks[column], room = items, room - len(items)
    return [blocks[column] for column in sorted(blocks)]


def _method(page: Page, run: Run, summary: Entry) -> None:
    passes, method = run.clustering.passes, _METHODS[run.settings.method]
    ending = (
        "nothing moved in the last"
        if run.clustering.converged
        else f"{summary['row']}s still moved in the last"
    )
    sentences = [f"{method} ran at repulsion {run.settings.repulsion:g}. Passes: {len(passes):,}; {ending}."]
    if run.mixture is not None or run.settings.polish:
        sentences.append(
            f"The passes come before the {'polishing' if run.mixture is None else 'mixture model'}."
        )
    sentences.append(f"The profit, CLOPE's own measure, is {run.clustering.profit:.5g} for these clusters.")
    page.section("Method", " ".join(sentences))
    page.bullets(run.method_notes)
    moves, clusters = [each.moves for each in passes], [each.n_clusters for each in passes]
    profits, seconds = [each.profit for each in passes], [each.seconds for each in passes]
    with page.folded("CLOPE's passes and histograms"):
        if len(passes) > 2:
            series = {
                "Profit": profits,
                f"{summary['row'].title()}s placed or moved": moves,
                "Clusters": clusters,
            }
            page.figure("convergence", convergence(series, "pass"))
        header = ["Pass", "Moves", "Clusters", "Profit", "Seconds"]
        rows = zip(range(1, len(passes) + 1), moves, clusters, profits, seconds, strict=True)
        page.table("passes", ReportTable(header, rows, {"Profit": ".9g", "Seconds": ".4f"}), most=10)
        caption = f"A cluster's N {summary['row']}s have W distinct items, S in all. Its height is S / W."
        page.table("cluster-sizes", tables.measures_table(summary), caption)


def _provenance(page: Page, run: Run) -> None:
    facts = {
        "Layout": run.codebook.options.format,
        "Clustering options": " ".join(run.asked.options()) or "none",
        "As chosen from the data": " ".join(run.settings.options()) if run.settings != run.asked else None,
        "Digest of the data": run.digest or None,
    }
    sections.add_input(page, run.input, run.execution, facts)


def _full_tables(summary: Entry) -> dict[str, ReportTable]:
    """Every cluster, for export. Classes take a row each, as there may be thousands."""
    clusters, keys = summary["clusters"], ("item", "count", "share", "lift", "text")
    items = ((cluster["cluster"], *map(item.get, keys)) for cluster in clusters for item in cluster["items"])
    full = {
        "cluster-sizes": tables.measures_table(summary),
        "cluster-items": ReportTable(["Cluster", *map(str.title, keys)], items),
    }
    if summary["truth"]:
        cells = ((cluster["cluster"], *cell) for cluster in clusters for cell in cluster["classes"].items())
        full["cluster-classes"] = ReportTable(["Cluster", "Class", class_unit(summary)], cells)
    return full
