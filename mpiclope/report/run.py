"""The page for one CLOPE run."""

from pathlib import Path
from typing import Any

import numpy as np

from mpiclope.core.text import counted, for_html, listed, shorten
from mpiclope.data.quality import FEWEST_ROWS
from mpiclope.records.run import Run
from mpiclope.report import charts
from mpiclope.report.classes import MOST_COLUMNS
from mpiclope.report.kinds import Selection
from mpiclope.report.listing import cap_warning, classes_table, describe, measures_table
from mpiclope.report.page import Page
from mpiclope.report.profiles import Profiles
from mpiclope.report.table import Table, percent, times
from mpiclope.report.timings import add_timings

# The page's size is bounded by these, however many clusters and items there are.
SHOWN_IN_FULL = 64
LARGEST = 24  # shown of a run with more clusters than that
DRAWN = 32  # side by side in one figure
HISTOGRAMS = 12
HEAT_MAP_ITEMS = 40
PROFILE_ITEMS = 6
EXPORTED_ITEMS = 10
SHORT_NAME = 16  # profiles with no longer name go three abreast
_METHODS = {"clope": "CLOPE", "p-clope": "p-CLOPE", "rw-clope": "RW-CLOPE"}


def page(path: Path) -> Page:
    run = Run.load(path)
    profiles = Profiles(run.histograms, len(run.codebook))
    largest = profiles.by_size[: LARGEST if run.n_clusters > SHOWN_IN_FULL else None]
    summary = describe(run, profiles, Selection(len(largest), items=PROFILE_ITEMS))
    inputs = [Path(source.name).name for source in run.input.sources if source.name != "-"]
    page = Page(
        f"Clusters of {listed(inputs, 1 if len(inputs) > 2 else 2)}"
        if inputs
        else f"Clusters in {path.name}",
        f"{_METHODS[run.settings.method]} at repulsion {run.settings.repulsion:g}, from {path.name}",
    )
    page.inputs = [source.name for source in run.input.sources if source.name != "-"]
    _overview(page, run, profiles, summary)
    if run.n_clusters:
        _sizes(page, profiles, largest[:DRAWN], summary)
        _heat_map(page, profiles, largest[:DRAWN], run.item_names)
        _profiles(page, summary)
        _histograms(page, profiles, largest[:HISTOGRAMS], summary)
        if summary["truth"]:
            _classes(page, summary)
    _convergence(page, run)
    page.section("Timings", f"Clustering alone took {run.fit_seconds:.3g} s.")
    add_timings(page, run.execution, {"Clusters held": run.clustering.clusters_held})
    _provenance(page, run)
    page.attachments.append(lambda: _full_tables(describe(run, profiles, Selection(items=EXPORTED_ITEMS))))
    return page


def _overview(page: Page, run: Run, profiles: Profiles, summary: dict[str, Any]) -> None:
    truth = summary["truth"]
    page.headline(
        {
            "Transactions": summary["transactions"],
            "Items": summary["n_items"],
            "Clusters": run.n_clusters,
            "Profit": f"{run.clustering.profit:.5g}",
            "Purity": f"{truth['purity']:.1%}" if truth else None,
            "Clustering time": f"{run.fit_seconds:.3g} s",
        }
    )
    page.bullets(run.method_notes)
    for warning in cap_warning(summary):
        page.warning(warning)
    if run.settings.n_clusters is None and run.n_clusters:
        advice = "Leave out -r to have it chosen." if run.asked.repulsion else ""
        if (share := profiles.sizes.max() / profiles.rows) >= 0.8:
            page.warning(f"One cluster holds {percent(share)} of the rows; a higher r splits it. {advice}")
        if (share := profiles.sizes[profiles.sizes < FEWEST_ROWS].sum() / profiles.rows) >= 0.5:
            page.warning(
                f"{percent(share)} of the rows are in clusters of fewer than {FEWEST_ROWS}; "
                f"a lower r or -k gives larger ones. {advice}"
            )


def _sizes(page: Page, profiles: Profiles, largest: np.ndarray, summary: dict[str, Any]) -> None:
    sizes, held = profiles.sizes, np.cumsum(profiles.sizes[profiles.by_size]) / profiles.rows
    sentences = [f"The largest cluster holds {percent(held[0])} of the transactions."]
    if 1 < (most := int(np.searchsorted(held, 0.9)) + 1) < len(sizes):
        sentences.append(f"It takes {most:,} of the {len(sizes):,} clusters to hold 90%.")
    if len(small := sizes[sizes < FEWEST_ROWS]):
        share = percent(small.sum() / profiles.rows)
        sentences.append(
            f"Under {FEWEST_ROWS} transactions: {counted(len(small), 'cluster')}, with {share} in all."
        )
    if empty := summary["transactions"] - profiles.rows:
        sentences.append(f"In no cluster: {counted(empty, 'empty transaction')}.")
    page.section("Sizes", " ".join(sentences))
    names = list(summary["truth"]["classes"])[:MOST_COLUMNS] if summary["truth"] else []
    drawn = summary["clusters"][: len(largest)]
    classes = {name: [cluster["classes"].get(name, 0) for cluster in drawn] for name in names}
    split = f", split by {summary['truth']['column']}" if names else ""
    page.figure("sizes", charts.sizes(sizes, largest, classes), f"{_which(largest, len(sizes))}{split}.")


def _profiles(page: Page, summary: dict[str, Any]) -> None:
    page.section(
        "Profiles",
        f"{_which(summary['clusters'], summary['n_clusters'])}, with the items that set each apart, "
        "then its commonest. Share is the part of the cluster that has the item. "
        "The tick on a bar is that part of the whole input, and lift is the first over the second.",
    )
    clusters = summary["clusters"]
    lengths = [cluster["area"] / cluster["size"] for cluster in clusters]
    with_lengths = max(lengths) > 1.2 * min(lengths)  # the rows of a table hardly differ
    cards = "\n".join(_card(cluster, summary["clustered"], with_lengths) for cluster in clusters)
    short = all(len(item["item"]) <= SHORT_NAME for cluster in clusters for item in cluster["items"])
    page.markup(f'<div class="cards{" narrow" * short}">\n{cards}\n</div>')


def _card(cluster: dict[str, Any], rows: int, with_length: bool) -> str:
    about = [counted(cluster["size"], "transaction")]
    if with_length:
        about[0] += f" · {cluster['area'] / cluster['size']:,.1f} items on average"
    if classes := cluster.get("classes"):
        name, count = next(iter(classes.items()))
        about.append(f"Class {shorten(name, 28)}: {percent(count / sum(classes.values()))}")
    items = "".join(
        f"<tr><td>{for_html(shorten(item['item'], 80))}</td>"
        f'<td><div class="bar"><b style="width:{item["share"]:.1%}"></b>'
        f'<i style="left:{item["share"] / item["lift"]:.1%}"></i></div></td>'
        f'<td class="number">{for_html(percent(item["share"]))}</td>'
        f'<td class="number">{times(item["lift"])}</td></tr>'
        for item in cluster["items"]
    )
    head = '<tr><th>Item</th><th></th><th class="number">Share</th><th class="number">Lift</th></tr>'
    title = f"Cluster {cluster['cluster']} <small>{for_html(percent(cluster['size'] / rows))} of all</small>"
    lines = "<br>".join(map(for_html, about))
    return f"<section><h3>{title}</h3><p>{lines}</p><table>{head}{items}</table></section>"


def _heat_map(page: Page, profiles: Profiles, largest: np.ndarray, names: list[str]) -> None:
    items = profiles.telling_items(largest, min(HEAT_MAP_ITEMS, 10 + 4 * len(largest)))
    page.section("Items by cluster", "The share of each cluster's transactions that have each item.")
    shares = np.column_stack([profiles.shares(largest, items), profiles.overall[items]])
    figure = charts.heat_map(shares, [names[item] for item in items], [*map(str, largest), "all"])
    caption = (
        f"{_which(largest, len(profiles.sizes))}, and {counted(len(items), 'item')} that best describe them."
    )
    page.figure("heat-map", figure, f"{caption} The last column is the whole input.")


def _histograms(page: Page, profiles: Profiles, clusters: np.ndarray, summary: dict[str, Any]) -> None:
    page.section(
        "Histograms",
        "CLOPE sees a cluster of N transactions as the histogram of its items. Its width W is the number of "
        "distinct items, its area S their occurrences, and its height S / W. "
        "The taller and narrower it is, the more the transactions are alike.",
    )
    caption = f"{_which(clusters, len(profiles.sizes))}. The line is the rectangle of equal width and area."
    page.figure("histograms", charts.histograms(profiles, clusters), caption)
    page.table(
        "cluster-sizes", measures_table(summary), f"{_which(summary['clusters'], len(profiles.sizes))}."
    )


def _classes(page: Page, summary: dict[str, Any]) -> None:
    truth = summary["truth"]
    page.section(
        "Classes",
        f"The column {truth['column']} took no part in the clustering. {truth['majority']:,} of "
        f"{truth['rows']:,} transactions ({truth['purity']:.1%}) are in their cluster's most common class. "
        f"The adjusted Rand index is {truth['ari']:.3f}, and the normalised mutual information "
        f"{truth['nmi']:.3f}: both are 1 where clusters and classes are the same, and near 0 by chance.",
    )
    caption = f"{_which(summary['clusters'], summary['n_clusters'])}."
    page.table("cluster-classes", classes_table(summary), caption)


def _convergence(page: Page, run: Run) -> None:
    passes = run.clustering.passes
    ending = (
        "Nothing moved in the last pass." if run.clustering.converged else "Rows still moved in the last."
    )
    if run.mixture is not None or run.settings.polish:
        ending += f" The passes come before the {'polishing' if run.mixture is None else 'regrouping'}."
    page.section("Convergence", f"Passes: {len(passes):,}. {ending}")
    if passes:
        page.figure("convergence", charts.convergence(passes))
    rows = [(n, each.moves, each.n_clusters, each.profit, each.seconds) for n, each in enumerate(passes, 1)]
    table = Table(
        ["Pass", "Moves", "Clusters", "Profit", "Seconds"], rows, {"Profit": ".9g", "Seconds": ".4f"}
    )
    page.table("passes", table, most=10)


def _provenance(page: Page, run: Run) -> None:
    page.section("Input and settings")
    page.bullets(run.input.notes)
    execution = run.execution
    page.facts(
        {
            "Input": listed([Path(name).name for name in page.inputs], 12) or None,
            "Layout": run.codebook.options.format,
            "Clustering options": " ".join(run.asked.options()) or "none",
            "As chosen from the data": " ".join(run.settings.options())
            if run.settings != run.asked
            else None,
            "SHA-256 of the transactions": run.digest,
            "Finished": execution.finished,
            "Versions": ", ".join(f"{name} {version}" for name, version in execution.versions.items()),
        }
    )


def _full_tables(summary: dict[str, Any]) -> dict[str, Table]:
    """Every cluster, for export. Classes take a row each, as there may be thousands."""
    clusters = summary["clusters"]
    items = ((cluster["cluster"], *item.values()) for cluster in clusters for item in cluster["items"])
    tables = {
        "cluster-sizes": measures_table(summary),
        "cluster-items": Table(["Cluster", "Item", "Count", "Share", "Lift"], items),
    }
    if summary["truth"]:
        cells = ((cluster["cluster"], *cell) for cluster in clusters for cell in cluster["classes"].items())
        tables["cluster-classes"] = Table(["Cluster", "Class", "Rows"], cells)
    return tables


def _which(shown: Any, n_clusters: int) -> str:
    return (
        "Every cluster"
        if len(shown) == n_clusters
        else f"The {len(shown)} largest of {n_clusters:,} clusters"
    )
