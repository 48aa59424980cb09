"""The command line: parse, call the library, print."""

import atexit
import gc
import logging
import signal
import sys

import click

from daskgrn.cli.commands import cli
from daskgrn.cli.flags import as_flags
from daskgrn.errors import InputError, RunError


class _WithFlags(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        flags = {str(flag.name) for command in cli.commands.values() for flag in command.params}
        return as_flags(super().format(record), flags)


def main() -> None:
    log = logging.getLogger("daskgrn")
    log.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(_WithFlags())
    log.setLevel(logging.INFO)
    # The libraries make a million lasting objects, which the collector would scan again and again.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # A batch system ends a job with SIGTERM; exiting normally removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(cli(prog_name="daskgrn", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except (click.Abort, KeyboardInterrupt):
        log.error("Interrupted.")
        sys.exit(130)
    except (InputError, RunError, OSError, MemoryError) as error:
        log.error("Error: %s", str(error) or "out of memory.")
        sys.exit(2 if isinstance(error, InputError) else 1)
