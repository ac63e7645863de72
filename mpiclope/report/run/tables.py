"""The tables that a run's listing, its page and a notebook share. A `summary` is the JSON of `show`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mpiclope.core.text import amount, counted, shorten
from mpiclope.report.run.verdict import firmness
from mpiclope.report.table import ReportTable, fine_percent, measure, percent

Entry = dict[str, Any]
MOST_PROFILES = 4  # side by side in the overview
MOST_SHARES = 4  # of a category, side by side in its own table
_LONGEST_HEADING = 32


class Estimate(NamedTuple):
    """A mean or a share, as it is shown."""

    figure: str
    interval: str
    side: int  # 1 if clearly above the whole, and -1 if clearly below

    @classmethod
    def of(cls, entry: Entry, value: str | None = None) -> "Estimate":
        figures, say = (entry, measure) if value is None else (entry["shares"][value], fine_percent)
        figure, low, high = figures.get("mean", figures.get("share")), figures["low"], figures["high"]
        interval = "" if low is None else f"{say(low)} to {say(high)}"
        return cls("" if figure is None else say(figure), interval, figures["side"])


def heading(profile: Entry, value: str | None) -> str:
    return shorten(profile["column"] if value is None else f"{profile['column']}={value}", _LONGEST_HEADING)


def leading(profile: Entry) -> str | None:
    """The value that stands for a category in the overview. A measure has none."""
    return next(iter(profile["values"]), None)


def whole(summary: Entry) -> Entry:
    """All clustered rows, in the form of a cluster."""
    size, profiles = summary["clustered"], {each["column"]: each["whole"] for each in summary["profiles"]}
    return {
        "cluster": "all",
        "name": "",
        "size": size,
        "area": size * summary["mean_length"],
        "profiles": profiles,
    }


def grouped(summary: Entry) -> Iterator[tuple[str, list[Entry]]]:
    """The listed clusters under the titles of their families, or all under no title."""
    if not (summary["families"] and summary["by_size"]):
        yield "", summary["clusters"]
        return
    for family in summary["families"]:
        share, count = (
            percent(family["size"] / summary["clustered"]),
            counted(len(family["clusters"]), "cluster"),
        )
        members = [cluster for cluster in summary["clusters"] if cluster["family"] == family["letter"]]
        yield f"Family {family['letter']}: {family['name']} ({count}, {share} of all)", members


def in_order(summary: Entry) -> list[Entry]:
    return [cluster for _, members in grouped(summary) for cluster in members]


def size_heading(summary: Entry) -> str:
    return "Weight" if summary["weighted"] else f"{summary['row'].title()}s"


def overview_table(summary: Entry) -> ReportTable:
    """The listed clusters `in_order`, then the whole. Names come last, so that a long one moves no column."""
    clusters = [*in_order(summary), whole(summary)]
    columns: list[tuple[str, list[Any]]] = [
        ("Cluster", [str(cluster["cluster"]) for cluster in clusters]),
        (size_heading(summary), [amount(cluster["size"]) for cluster in clusters]),
        ("Of all", [fine_percent(cluster["size"] / summary["clustered"]) for cluster in clusters]),
    ]
    if summary["row"] == "basket":
        columns.append(("Mean items", [f"{cluster['area'] / cluster['size']:,.1f}" for cluster in clusters]))
    if "stability" in clusters[0]:
        columns.append(("Stability", [stability_text(cluster) for cluster in clusters]))
    for profile in summary["profiles"][:MOST_PROFILES]:
        estimates = [
            Estimate.of(cluster["profiles"][profile["column"]], leading(profile)) for cluster in clusters
        ]
        columns.append((heading(profile, leading(profile)), [estimate.figure for estimate in estimates]))
    columns.append(("Name", [cluster["name"] for cluster in clusters]))
    header, cells = zip(*columns, strict=True)
    return ReportTable(header, zip(*cells, strict=True), figures=range(len(header) - 1))


def stability_text(cluster: Entry) -> str:
    stability = cluster.get("stability")
    return "" if stability is None else f"{firmness(stability)} {stability:.2f}"


def profile_table(summary: Entry, profile: Entry) -> ReportTable:
    """One profile in full: a measure's mean and quartiles, or the shares of a category's telling values."""
    values = profile["values"][: 1 if len(profile["values"]) == 2 else MOST_SHARES]
    header = ["Cluster", "Known"]
    if values:
        header += [title for value in values for title in (shorten(value, _LONGEST_HEADING), "95% interval")]
    else:
        header += ["Mean", "95% interval", "Lower quartile", "Median", "Upper quartile"]
    rows = []
    for cluster in [*in_order(summary), whole(summary)]:
        entry = cluster["profiles"][profile["column"]]
        cells = [text for value in values or [None] for text in Estimate.of(entry, value)[:2]]
        if not values:
            cells += ["" if entry[key] is None else measure(entry[key]) for key in ("q1", "median", "q3")]
        rows.append([str(cluster["cluster"]), amount(entry["known"]), *cells])
    return ReportTable(header, rows, figures=range(len(header)))


def measures_table(summary: Entry) -> ReportTable:
    rows = (
        (c["cluster"], c["size"], c["size"] / summary["clustered"], c["width"], c["area"], c["height"])
        for c in summary["clusters"]
    )
    formats = {"Cluster": "d", "Of all": ".1%", "Height": ",.1f"}
    return ReportTable(["Cluster", "N", "Of all", "W", "S", "Height"], rows, formats)
