"""Train a model from aligned reads, with or without a truth set. Run it again to resume."""

import argparse
import logging
import shutil
from contextlib import suppress
from pathlib import Path

from delune.cli.options import bounded
from delune.cli.train_options import add_train_options, recipe_from, require_libraries
from delune.cores import default_threads
from delune.errors import DeluneError
from delune.files import scratch_in

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_train_options(parser)
    parser.add_argument("--outdir", type=Path, required=True, help="the model is written to OUTDIR/model")
    parser.add_argument(
        "--threads", type=bounded(int, 1), default=default_threads(), metavar="N", help="default: %(default)s"
    )


def run(arguments: argparse.Namespace) -> None:
    folder, work = arguments.outdir / "model", arguments.outdir.resolve() / "unfinished-training"
    if folder.exists():
        raise DeluneError(f"{folder}: a model is already here. Move it, or choose another --outdir.")
    require_libraries(arguments.threads)
    recipe = recipe_from(arguments)

    from delune.training.card import write_card
    from delune.training.train import train

    with scratch_in(arguments.outdir) as scratch:
        (scratch / "model").mkdir()
        try:
            log.info("%s", write_card(train(recipe, scratch / "model", work, arguments.threads)))
        finally:
            for empty in [*work.glob("run-*"), work]:  # as bad input leaves them
                with suppress(OSError):
                    empty.rmdir()
        (scratch / "model").replace(folder)
    shutil.rmtree(work)
    log.info("Wrote %s. Call with it by --model.", folder)
