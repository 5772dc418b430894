"""A pipeline task: `delune call` on several small samples, with one start of Python and one loading of the kernels.

Each sample's outputs go to called/NAME/. records.json has an entry for each, which is null if the sample failed:
the pipeline then calls it in stages, where it can be retried, or fail alone.
"""

import argparse
import json
import logging
import multiprocessing
import shlex
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

from delune.cli import call
from delune.cli.call_options import request_from
from delune.cli.plan import record_of
from delune.files import scratch_in

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name in ("ref", "bundled", "outdir"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("samples", type=shlex.split, nargs="+", help="each one's --index and options of `delune call`")


def run(arguments: argparse.Namespace) -> None:
    from delune.genome.reference import indexed_reference

    called = arguments.outdir / "called"
    new_worker = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("fork"))
    outcomes: list[tuple[dict[str, Any] | None, str]] = []
    with scratch_in(called) as scratch:
        shared = [f"--ref={indexed_reference(arguments.ref, scratch).path}", f"--bundled={arguments.bundled}"]
        worker = new_worker()
        for number, words in enumerate(arguments.samples):
            try:
                outcomes.append(worker.submit(_call, [*shared, *words], scratch / str(number), called).result())
            except Exception as error:  # The worker may even have been killed.
                log.warning(f"warning: {shlex.join(words)}: {error!r}")
                outcomes.append((None, ""))
                worker.shutdown()
                worker = new_worker()
        worker.shutdown()
    (arguments.outdir / "messages.txt").write_text("".join(text for _, text in outcomes), encoding="utf-8")
    (arguments.outdir / "records.json").write_text(json.dumps([record for record, _ in outcomes]), encoding="utf-8")


def _call(words: list[str], folder: Path, called: Path) -> tuple[dict[str, Any], str]:
    """The sample's record and messages."""
    from delune.calling.plan import prepare

    call.add_arguments(parser := argparse.ArgumentParser())
    for name in ("index", "bundled"):
        parser.add_argument(f"--{name}", type=Path)
    arguments = parser.parse_args([*words, "--threads=1", "--output="])
    folder.mkdir()
    # The outputs are named after the sample, which the reads may have to tell.
    record = record_of(prepare(request_from(arguments), folder))
    arguments.output = folder / record["id"] / f"{record['id']}.vcf.gz"

    handler = logging.StreamHandler(messages := StringIO())
    handler.addFilter(lambda message: not message.getMessage().startswith("Wrote "))  # They are published elsewhere.
    logging.getLogger("delune").addHandler(handler)
    call.run(arguments)
    logging.getLogger("delune").removeHandler(handler)
    arguments.output.parent.replace(called / record["id"])
    return record, messages.getvalue()
