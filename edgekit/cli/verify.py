"""The command `edgekit verify`."""

import sys
from pathlib import Path
from typing import Any

import click

from edgekit.cli.shared import PATH, baud_option, board_option, open_bundle, print_json


@click.command()
@click.argument("bundle", type=PATH, required=False)
@click.option("--audio", type=PATH, multiple=True, help="Your own noisy recordings: a file or a folder.")
@click.option("--clean", type=PATH, multiple=True, help="Their clean references, under the same names.")
@click.option("--frames", type=PATH, help="For a bundle made with --model: an .npz of input frames.")
@click.option("--emulate", is_flag=True, help="Also build for the target's core and run on QEMU.")
@board_option
@baud_option
@click.option("--report", type=PATH, help="Where the page goes.  [default: <bundle>.verify/report.html]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
def verify(bundle: Path | None, report: Path | None, as_json: bool, **options: Any) -> None:
    """Check a bundle's files, its bytes on each runtime, and how it sounds. By default the newest under bundles/.

    \b
      edgekit verify --emulate
      edgekit verify --board /dev/ttyACM0
      edgekit verify bundles/fastenhancer_t-int8 --audio noisy/ --clean clean/ --json
    """
    from edgekit.cli import console
    from edgekit.verify import verify
    from edgekit.verify.report import report_path, write_report

    opened = open_bundle(bundle)
    report = report_path(opened, report)
    with console.progress_bar() as progress:
        verdict = verify(opened, progress=progress, **options)
    if not as_json:
        console.print_verdict(verdict)
    page = write_report(verdict, report)
    if as_json:
        print_json(verdict.as_json() | {"report": str(page)})
    else:
        click.echo(f"Report: {page}")
    sys.exit(0 if verdict.passed else 1)
