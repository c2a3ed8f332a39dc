"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import os
import signal
import sys
from typing import Any

import click

from edgekit import __version__
from edgekit.cli import catalogue, dump, enhance, export, profile, train, verify
from edgekit.cli.shared import say
from edgekit.errors import EdgekitError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgekitError as error:
            say(f"Error: {error}")
            ctx.exit(error.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="edgekit")
def cli() -> None:
    """Put a streaming speech enhancer on a microcontroller.

    \b
      edgekit export --preset fastenhancer_t --int8
      edgekit verify

    Exit status: 0 done, 1 a check failed, 2 bad input or usage.
    """


cli.add_command(export.export)
cli.add_command(verify.verify)
cli.add_command(enhance.enhance)
cli.add_command(profile.profile)
cli.add_command(train.train)
cli.add_command(catalogue.catalogue)
cli.add_command(dump.dump)


def main() -> None:
    # Export needs this backend, whichever the user's own work has chosen.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # Ending by an exception lets a command that is told to stop take away its temporary files.
    # A signal that is ignored, as SIGHUP is under nohup, stays ignored.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP", "SIGQUIT") and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, frame: sys.exit(128 + number))
    cli()
