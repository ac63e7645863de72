"""The page for one CLOPE run."""

from pathlib import Path
from typing import Any

import numpy as np

from mpiclope.core.text import counted, for_html, shorten
from mpiclope.data.quality import FEWEST_ROWS, Balance
from mpiclope.records.run import Run
from mpiclope.report import look, sections
from mpiclope.report.figures import convergence
from mpiclope.report.listing import Selection
from mpiclope.report.page import Page
from mpiclope.report.run import figures
from mpiclope.report.run.listing import cap_warning, describe, measures_table
from mpiclope.report.run.profiles import Profiles
from mpiclope.report.sections import which
from mpiclope.report.table import ReportTable, percent, times
from mpiclope.report.timings import add_timings

# The page's size is bounded by these, however many clusters and items there are.
SHOWN_IN_FULL = 64
LARGEST = 24  # the clusters shown if a run has more than SHOWN_IN_FULL
DRAWN = 32  # side by side in one figure
HISTOGRAMS = 12
HEAT_MAP_ITEMS = 40
PROFILE_ITEMS = 6
EXPORTED_ITEMS = 10
SHORT_NAME = 16  # if no item's name is longer, profiles go three to a row
_METHODS = {"clope": "CLOPE", "p-clope": "p-CLOPE", "rw-clope": "RW-CLOPE"}


@look.applied()
def page(path: Path) -> Page:
    run = Run.load(path)
    profiles = Profiles(run.histograms, len(run.codebook))
    largest = profiles.by_size[: LARGEST if run.n_clusters > SHOWN_IN_FULL else None]
    summary = describe(run, Selection(len(largest), items=PROFILE_ITEMS), profiles)
    method = f"{_METHODS[run.settings.method]} at repulsion {run.settings.repulsion:g}"
    page = sections.new_page(path, run.input, method)
    _overview(page, run, profiles, summary)
    if run.n_clusters:
        _sizes(page, profiles, largest[:DRAWN], summary)
        _heat_map(page, profiles, largest[:DRAWN], run.codebook.item_names)
        _profiles(page, summary)
        _histograms(page, profiles, largest[:HISTOGRAMS], summary)
        sections.add_classes(page, summary, "transactions")
    _convergence(page, run)
    add_timings(page, run.execution, run.fit_seconds, {"Clusters held": run.clustering.clusters_held})
    _provenance(page, run)
    page.attachments.append(lambda: _full_tables(describe(run, Selection(items=EXPORTED_ITEMS), profiles)))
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
        largest, scattered = Balance.of(profiles.sizes)
        if largest >= 0.8:
            page.warning(f"One cluster holds {percent(largest)} of the rows; a higher r splits it. {advice}")
        if scattered >= 0.5:
            page.warning(
                f"{percent(scattered)} of the rows are in clusters of fewer than {FEWEST_ROWS}; "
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
    sections.add_sizes(page, summary, sizes, largest, "transactions")


def _profiles(page: Page, summary: dict[str, Any]) -> None:
    page.section(
        "Profiles",
        f"{which(summary['clusters'], summary['n_clusters'])}, with the items that set each apart, "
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
    figure = figures.heat_map(shares, [names[item] for item in items], [*map(str, largest), "all"])
    caption = (
        f"{which(largest, len(profiles.sizes))}, and {counted(len(items), 'item')} that best describe them."
    )
    page.figure("heat-map", figure, f"{caption} The last column is the whole input.")


def _histograms(page: Page, profiles: Profiles, clusters: np.ndarray, summary: dict[str, Any]) -> None:
    page.section(
        "Histograms",
        "CLOPE sees a cluster of N transactions as the histogram of its items. Its width W is the number of "
        "distinct items, its area S their occurrences, and its height S / W. "
        "The taller and narrower it is, the more the transactions are alike.",
    )
    caption = f"{which(clusters, len(profiles.sizes))}. The line is the rectangle of equal width and area."
    page.figure("histograms", figures.histograms(profiles, clusters), caption)
    page.table(
        "cluster-sizes", measures_table(summary), f"{which(summary['clusters'], len(profiles.sizes))}."
    )


def _convergence(page: Page, run: Run) -> None:
    passes = run.clustering.passes
    ending = (
        "Nothing moved in the last pass." if run.clustering.converged else "Rows still moved in the last."
    )
    if run.mixture is not None or run.settings.polish:
        ending += f" The passes come before the {'polishing' if run.mixture is None else 'regrouping'}."
    page.section("Convergence", f"Passes: {len(passes):,}. {ending}")
    moves, clusters = [each.moves for each in passes], [each.n_clusters for each in passes]
    profits, seconds = [each.profit for each in passes], [each.seconds for each in passes]
    if passes:
        series = {"Profit": profits, "Transactions placed or moved": moves, "Clusters": clusters}
        page.figure("convergence", convergence(series, "pass"))
    header = ["Pass", "Moves", "Clusters", "Profit", "Seconds"]
    rows = zip(range(1, len(passes) + 1), moves, clusters, profits, seconds, strict=True)
    page.table("passes", ReportTable(header, rows, {"Profit": ".9g", "Seconds": ".4f"}), most=10)


def _provenance(page: Page, run: Run) -> None:
    facts = {
        "Layout": run.codebook.options.format,
        "Clustering options": " ".join(run.asked.options()) or "none",
        "As chosen from the data": " ".join(run.settings.options()) if run.settings != run.asked else None,
        "SHA-256 of the transactions": run.digest,
    }
    sections.add_input(page, run.input, run.execution, facts)


def _full_tables(summary: dict[str, Any]) -> dict[str, ReportTable]:
    """Every cluster, for export. Classes take a row each, as there may be thousands."""
    clusters = summary["clusters"]
    items = ((cluster["cluster"], *item.values()) for cluster in clusters for item in cluster["items"])
    tables = {
        "cluster-sizes": measures_table(summary),
        "cluster-items": ReportTable(["Cluster", "Item", "Count", "Share", "Lift"], items),
    }
    if summary["truth"]:
        cells = ((cluster["cluster"], *cell) for cluster in clusters for cell in cluster["classes"].items())
        tables["cluster-classes"] = ReportTable(["Cluster", "Class", "Rows"], cells)
    return tables
