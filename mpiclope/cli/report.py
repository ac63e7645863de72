"""`mpiclope report`: one HTML page for a stored result."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from mpiclope.core.errors import InputError

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE.h5", help="a run, a sweep or a study")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PAGE.html", help="the page to write (default: FILE.html)"
    )
    parser.add_argument(
        "--export", type=Path, metavar="FOLDER", help="also write figures as SVG and PDF, and tables as CSV"
    )


def run(ranks: "Ranks", args: argparse.Namespace) -> None:
    ranks.on_root(lambda: _report(args.file, args.output, args.export))


def _report(file: Path, output: Path | None, export: Path | None) -> None:
    from mpiclope.core.paths import check_outputs
    from mpiclope.report.kinds import presenter
    from mpiclope.report.page import is_page

    module = presenter(file, "page")
    if output is None:
        output = file.with_suffix(".html")
        if output.is_file() and not is_page(output):
            raise InputError(f"{output} exists and is not an earlier report: name the page with -o")
    elif output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the page is HTML, so -o must end in .html, unlike {output}; see also --export")
    check_outputs([output], [file])
    page = module.page(file)
    page.inputs.append(str(file))
    page.write(output)
    log.info("wrote %s", output)
    if export:
        log.info("wrote %d figures and tables to %s", len(page.export(export)), export)
