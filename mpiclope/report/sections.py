"""The sections that the pages of CLOPE and k-means runs both have. A `summary` is the JSON of `show`."""

from collections.abc import Sized
from pathlib import Path
from typing import Any

import numpy as np

from mpiclope.core.text import amount, listed
from mpiclope.data.dataset import InputDescription
from mpiclope.records.execution import Execution
from mpiclope.report import figures
from mpiclope.report.listing import MOST_CLASSES, classes_table
from mpiclope.report.page import Page


def new_page(path: Path | None, about: InputDescription, subtitle: str) -> Page:
    inputs = [source.name for source in about.sources if source.name != "-"]
    names = listed([Path(name).name for name in inputs], 1 if len(inputs) > 2 else 2)
    title = f"Clusters of {names}" if inputs else f"Clusters in {path.name}" if path else "Clusters"
    page = Page(title, f"{subtitle}, from {path.name}" if path else subtitle)
    page.inputs = inputs
    return page


def which(shown: Sized, n_clusters: int) -> str:
    if len(shown) == n_clusters:
        return "Every cluster"
    return f"The {len(shown)} largest of {n_clusters:,} clusters"


def add_sizes(page: Page, summary: dict[str, Any], sizes: np.ndarray, largest: np.ndarray, unit: str) -> None:
    names = list(summary["truth"]["classes"])[:MOST_CLASSES] if summary["truth"] else []
    drawn = summary["clusters"][: len(largest)]
    classes = {name: [cluster["classes"].get(name, 0) for cluster in drawn] for name in names}
    split = f", split by {summary['truth']['column']}" if names else ""
    page.figure(
        "sizes", figures.sizes(sizes, largest, classes, unit), f"{which(largest, len(sizes))}{split}."
    )


def add_classes(page: Page, summary: dict[str, Any], unit: str, most: int | None = None) -> None:
    if truth := summary["truth"]:
        unit += " by weight" * summary.get("weighted", False)
        page.section(
            "Classes",
            f"The column {truth['column']} took no part in the clustering. {amount(truth['majority'])} of "
            f"{amount(truth['rows'])} {unit} ({truth['purity']:.1%}) are in their cluster's most common "
            f"class, against {truth['base_rate']:.1%} in the most common class of all. "
            f"The adjusted Rand index is {truth['ari']:.3f}, and the normalised mutual information "
            f"{truth['nmi']:.3f}: both are 1 where clusters and classes are the same, and near 0 by chance.",
        )
        caption = "" if most else f"{which(summary['clusters'], summary['n_clusters'])}."
        page.table("cluster-classes", classes_table(summary), caption, most)


def add_input(page: Page, about: InputDescription, execution: Execution, facts: dict[str, Any]) -> None:
    page.section("Input and settings")
    page.bullets(about.notes)
    inputs = listed([Path(name).name for name in page.inputs], 12) or None
    versions = ", ".join(f"{name} {version}" for name, version in execution.versions.items())
    page.facts({"Input": inputs, **facts, "Finished": execution.finished, "Versions": versions})
