"""A run as a piece of HTML for a notebook. It has no style of its own, and needs no plotting."""

from mpiclope.core.text import counted, for_html
from mpiclope.report.listing import Selection
from mpiclope.report.run.summary import describe
from mpiclope.report.run.tables import overview_table
from mpiclope.report.run.view import RunView

LARGEST = 20


def notebook_html(view: RunView) -> str:
    summary = describe(view, Selection(LARGEST, items=0))
    summary["families"] = []  # a plain table has no place for their titles
    parts = [f"<p><b>{for_html(text)}</b></p>" for text in [*summary["warnings"], summary["found"]]]
    parts += [
        f"<p>{for_html(text)}</p>" for text in [*summary["findings"], " ".join(summary["trust"])] if text
    ]
    if summary["clusters"]:
        parts.append(overview_table(summary).html())
    if rest := summary["n_clusters"] - len(summary["clusters"]):
        parts.append(
            f"<p>Not listed: {counted(rest, 'smaller cluster')}. <code>summary()</code> has all.</p>"
        )
    return f"<div>{''.join(parts)}</div>"
