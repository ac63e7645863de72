"""A self-contained HTML page, built from the top down. Every string given to it is shown as text."""

import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from mpiclope import __version__
from mpiclope.core.errors import InputError, refusing
from mpiclope.core.files import replacing
from mpiclope.core.paths import check_outputs
from mpiclope.core.text import for_html
from mpiclope.report import look
from mpiclope.report.table import ReportTable, cell_text

log = logging.getLogger(__name__)

_DOCUMENT = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="mpiclope {version}">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<header><h1>{title}</h1><p>{subtitle}</p><nav>{contents}</nav></header>
<main>
{body}
</main>
<footer>Made by mpiclope {version}</footer>
</body>
</html>
"""  # noqa: E501
_UNDATED: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}


class Page:
    """A figure's or table's `name` is its element's id and the stem of its exported files."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title, self.subtitle = title, subtitle
        self.figures: dict[str, Figure] = {}
        self.tables: dict[str, ReportTable] = {}
        self.attachments: list[Callable[[], dict[str, ReportTable]]] = []  # long tables, made only for export
        self.inputs: list[str] = []  # files that the result came from, which no output may replace
        self._sections: list[str] = []
        self._parts: list[str] = []

    def section(self, title: str, introduction: str = "") -> None:
        self._sections.append(title)
        self.markup(f'<h2 id="section-{len(self._sections)}">{for_html(title)}</h2>')
        if introduction:
            self.paragraph(introduction)

    def paragraph(self, text: str, style: str = "") -> None:
        self.markup(f'<p class="{style}">{for_html(text)}</p>')

    def bullets(self, texts: Sequence[str], style: str = "") -> None:
        if texts:
            items = "".join(f"<li>{for_html(text)}</li>" for text in texts)
            self.markup(f'<ul class="{style}">{items}</ul>')

    def warning(self, text: str) -> None:
        self.paragraph(text, "warning")

    @contextmanager
    def folded(self, title: str, is_open: bool = False) -> Iterator[None]:
        """What the block adds is shown when the reader clicks on the title."""
        self.markup(f"<details{' open' * is_open}><summary>{for_html(title)}</summary>")
        yield
        self.markup("</details>")

    def headline(self, facts: Mapping[str, Any]) -> None:
        """A row of a few large figures."""
        self.facts(facts, "headline")

    def facts(self, facts: Mapping[str, Any], style: str = "facts") -> None:
        """Names and values, one pair a line. None is left out."""
        pairs = (
            f"<div><dt>{for_html(name)}</dt><dd>{for_html(cell_text(value))}</dd></div>"
            for name, value in facts.items()
            if value is not None
        )
        self.markup(f'<dl class="{style}">{"".join(pairs)}</dl>')

    def figure(self, name: str, figure: Figure, caption: str = "") -> None:
        self.figures[name] = figure
        svg = _drawn(figure, name, "svg").decode()
        # Every figure numbers its groups from 1, and a page's ids must differ.
        svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
        self.markup(f'<figure id="{name}">{svg}<figcaption>{for_html(caption)}</figcaption></figure>')

    def table(self, name: str, table: ReportTable, caption: str = "", most: int | None = None) -> None:
        """The page shows the first `most` rows, and the CSV has them all."""
        self.tables[name] = table
        if most is not None and len(table.rows) > most:
            caption += f" The first {most:,} of {len(table.rows):,} rows; --export writes them all."
        self.framed(name, table.html(most), caption)

    def framed(self, name: str, table_html: str, caption: str) -> None:
        self.markup(
            f'<figure id="{name}-table"><div class="scroll">{table_html}</div>'
            f"<figcaption>{for_html(caption)}</figcaption></figure>"
        )

    def markup(self, html: str) -> None:
        """The one way in for HTML. The caller escapes what came from a user."""
        self._parts.append(html)

    def html(self) -> str:
        links = (f'<a href="#section-{n}">{for_html(title)}</a>' for n, title in enumerate(self._sections, 1))
        return _DOCUMENT.format(
            title=for_html(self.title),
            subtitle=for_html(self.subtitle),
            version=__version__,
            style=files("mpiclope.report").joinpath("page.css").read_text(encoding="utf-8"),
            contents=" ".join(links),
            body="\n".join(self._parts),
        )

    def write(self, path: Path) -> None:
        check_outputs([path], self.inputs)
        with replacing(path) as temporary:
            temporary.write_text(self.html(), encoding="utf-8")

    def export(self, folder: Path, formats: tuple[str, ...] = ("svg", "pdf")) -> list[Path]:
        """Writes each figure in these formats and each table as CSV, and returns their paths."""
        with refusing(f"cannot make the folder {folder}"):
            folder.mkdir(parents=True, exist_ok=True)
        tables = self.tables | {name: table for make in self.attachments for name, table in make().items()}
        drawings = {
            folder / f"{name}.{suffix}": (name, suffix) for name in self.figures for suffix in formats
        }
        sheets = {folder / f"{name}.csv": table for name, table in tables.items()}
        check_outputs([*drawings, *sheets], self.inputs)
        for path, (name, suffix) in drawings.items():
            with replacing(path) as temporary:
                temporary.write_bytes(_drawn(self.figures[name], name, suffix))
        for path, table in sheets.items():
            with replacing(path) as temporary:
                table.write_csv(temporary)
        return [*drawings, *sheets]


def check_page_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the page is HTML, so its name must end in .html, unlike {path}")


def is_page(path: Path) -> bool:
    """Whether mpiclope wrote this file."""
    with suppress(OSError), path.open("rb") as file:
        return b'<meta name="generator" content="mpiclope ' in file.read(200)
    return False


@look.applied()
def _drawn(figure: Figure, name: str, suffix: str) -> bytes:
    drawing = io.BytesIO()
    # The salt makes ids that differ between figures and stay the same between runs.
    with rc_context({"svg.hashsalt": name}), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        # Lay it out once for all formats. With an engine in place, each save would draw it twice.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(drawing, format=suffix, metadata=_UNDATED[suffix])
    # A viewer draws an SVG's text with its own fonts, but a PDF carries matplotlib's.
    if suffix == "pdf" and any("Glyph" in str(warning.message) for warning in caught):
        log.warning("the font of %s.pdf lacks some characters; %s.svg has them all", name, name)
    return drawing.getvalue()
