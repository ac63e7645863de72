"""`mpiclope report`: one HTML page for a stored result."""

import argparse
import logging
from pathlib import Path

from mpiclope.cli import level
from mpiclope.core.errors import InputError
from mpiclope.core.paths import check_outputs

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE.h5", help="a run, a sweep or a study")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PAGE.html", help="the page to write (default: FILE.html)"
    )
    parser.add_argument(
        "--export", type=Path, metavar="FOLDER", help="also write figures as SVG and PDF, and tables as CSV"
    )
    level.add_arguments(parser)


def run_on_root(args: argparse.Namespace) -> None:
    from mpiclope.report.kinds import presenter
    from mpiclope.report.page import check_page_name, is_page

    file, output, export = args.file, args.output, args.export
    module = presenter(file, "page")
    if output is None:
        output = file.with_suffix(".html")
        if output.is_file() and not is_page(output):
            raise InputError(f"{output} exists and is not an earlier report: name the page with -o")
    check_page_name(output)
    check_outputs([output], [file])
    page = module.page(file, **level.given(args, file))
    page.inputs += [str(path) for path in (file, args.names) if path]
    page.write(output)
    log.info("wrote %s", output)
    if export:
        log.info("wrote %d figures and tables to %s", len(page.export(export)), export)
