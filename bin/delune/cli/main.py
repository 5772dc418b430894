"""The `delune` command, and the one place where exceptions become exit codes."""

import argparse
import atexit
import ctypes
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from delune import __version__
from delune.errors import DeluneError

COMMANDS = {
    "call": "call variants from aligned reads",
    "benchmark": "score a VCF against a truth set",
    "train": "train a model",
    "explain": "show why a position was or was not called",
    "models": "list the models, or fetch a published one",
    "clair3": "call with the flags of run_clair3.sh",
}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # as in malloc.h


def main(argv: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="delune", description="A germline small-variant caller for ONT, PacBio HiFi and Illumina reads."
    )
    parser.add_argument("--version", action="version", version=f"delune {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    name = parser.parse_args(arguments[:1]).command
    launch(name, arguments[1:], f"delune {name}")


def launch(module: str, argv: Sequence[str] | None = None, program: str | None = None) -> None:
    """Run `delune.cli.<module>`, which has `add_arguments(parser)` and `run(arguments)`, and exit.

    The status is 2 for wrong usage and 1 for bad input. A module imports heavy libraries inside `run`, so that
    `--help` is quick.
    """
    _set_up_process()
    command = import_module(f"delune.cli.{module}")
    parser = argparse.ArgumentParser(prog=program, description=command.__doc__, allow_abbrev=False)
    command.add_arguments(parser)
    parser.add_argument("--debug", action="store_true", help="show tracebacks and htslib's messages")
    arguments = parser.parse_args(argv)

    import pysam

    pysam.set_verbosity(3 if arguments.debug else 0)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("delune").setLevel(logging.INFO)
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) != signal.SIG_IGN:  # As under nohup.
            signal.signal(stop, lambda number, _: sys.exit(128 + number))  # Unwinding removes scratch files.
    try:
        command.run(arguments)
    except (DeluneError, OSError) as error:
        if arguments.debug:
            raise
        remedy = ". Check the path, its permissions and the free space." if isinstance(error, OSError) else ""
        sys.exit(f"error: {error}{remedy}")
    except KeyboardInterrupt:
        sys.exit(130)


def _set_up_process() -> None:
    # Numerical libraries would otherwise start a thread for every core of the host.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # The collector would walk all that Numba has imported again and again, and once more on exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if sys.platform == "linux":
        # Each window would otherwise hand its arrays back to the system, which then clears them for the next.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**25)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**27)
