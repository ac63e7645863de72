"""The parts of a run's page that are written as HTML: the clusters' table and their cards."""

from typing import Any

from mpiclope.core.text import amount, counted, for_html, shorten
from mpiclope.report.run import tables
from mpiclope.report.run.tables import Entry, Estimate
from mpiclope.report.run.view import RunView
from mpiclope.report.table import percent, times

CARD_ITEMS = 6
_SIDES = {1: " above", 0: "", -1: " below"}
_MARKS = {1: "▲ ", 0: "", -1: "▼ "}  # for those who cannot tell the colours apart, and for print


def overview(summary: Entry) -> str:
    clusters, profiles = summary["clusters"], summary["profiles"][: tables.MOST_PROFILES]
    largest, has_stability = max(cluster["size"] for cluster in clusters), "stability" in clusters[0]
    has_lengths = summary["row"] == "basket"
    headings = [tables.size_heading(summary), "Of all", *["Mean items"] * has_lengths]
    headings += [*["Stability"] * has_stability, *(tables.heading(p, tables.leading(p)) for p in profiles)]
    head = f'<tr><th class="number">Cluster</th><th>Name</th><th></th>{_numbers("th", headings)}</tr>'

    def row(cluster: Entry) -> str:
        label, size = cluster["cluster"], cluster["size"]
        if label == "all":
            start = f"<td></td><td>All {summary['row']}s</td><td></td>"
        else:
            name = f'<a href="#cluster-{label}">{for_html(cluster["name"])}</a>'
            bar = f'<div class="bar size"><b style="width:{size / largest:.1%}"></b></div>'
            start = f"{_numbers('td', [label])}<td>{name}</td><td>{bar}</td>"
        figures = [amount(size), percent(size / summary["clustered"])]
        figures += [f"{cluster['area'] / size:,.1f}"] * has_lengths + [
            tables.stability_text(cluster)
        ] * has_stability
        estimates = (Estimate.of(cluster["profiles"][p["column"]], tables.leading(p)) for p in profiles)
        return f"<tr>{start}{_numbers('td', figures)}{''.join(map(_estimate_cell, estimates))}</tr>\n"

    body = ""
    for title, members in tables.grouped(summary):
        body += f'<tr class="family"><th colspan="{3 + len(headings)}">{for_html(title)}</th></tr>' * bool(
            title
        )
        body += "".join(map(row, members))
    foot = row(tables.whole(summary))
    return (
        f'<table class="overview"><thead>{head}</thead><tbody>\n{body}</tbody><tfoot>{foot}</tfoot></table>'
    )


def _numbers(tag: str, cells: list[Any]) -> str:
    return "".join(f'<{tag} class="number">{for_html(str(cell))}</{tag}>' for cell in cells)


def _estimate_cell(estimate: Estimate) -> str:
    figure, interval, side = estimate
    content = f"{_MARKS[side]}{for_html(figure)} <small>{for_html(interval)}</small>"
    return f'<td class="number{_SIDES[side]}">{content}</td>'


def cards(view: RunView, summary: Entry) -> str:
    return "\n".join(
        f"<h3>{for_html(title)}</h3>" * bool(title)
        + f'<div class="cards">{"".join(_card(view, cluster, summary) for cluster in members)}</div>'
        for title, members in tables.grouped(summary)
        if members
    )


def _card(view: RunView, cluster: Entry, summary: Entry) -> str:
    label, size = cluster["cluster"], cluster["size"]
    rows = f"a weight of {amount(size)}" if summary["weighted"] else counted(round(size), summary["row"])
    about = [f"Cluster {label} · {rows}, {percent(size / summary['clustered'])} of all"]
    if summary["row"] == "basket":
        about[0] += f" · {cluster['area'] / size:,.1f} items on average"
    figures = [
        f"{tables.heading(profile, tables.leading(profile))}: {estimate.figure}"
        for profile in summary["profiles"][: tables.MOST_PROFILES]
        if (estimate := Estimate.of(cluster["profiles"][profile["column"]], tables.leading(profile))).figure
    ]
    if classes := cluster.get("classes"):
        (name, count), truth = next(iter(classes.items())), summary["truth"]
        most, base = percent(count / sum(classes.values())), percent(truth["classes"][name] / truth["rows"])
        figures.append(f"Class {shorten(name, 28)}: {most}, against {base} overall")
    lines = "<br>".join(map(for_html, [*about, *[" · ".join(figures)] * bool(figures)]))
    items = "".join(
        f"<tr><td>{for_html(shorten(text, 80))}</td>"
        f'<td><div class="bar"><b style="width:{share:.1%}"></b><i style="left:{usual:.1%}"></i></div></td>'
        f"{_numbers('td', [percent(share), times(share / usual)])}</tr>"
        for text, share, usual in view.highlights(label, CARD_ITEMS)
    )
    head = f"<tr><th></th><th></th>{_numbers('th', ['Share', 'Lift'])}</tr>"
    content = f"<h4>{for_html(cluster['name'])}</h4><p>{lines}</p><table>{head}{items}</table>"
    return f'<section id="cluster-{label}">{content}</section>\n'
