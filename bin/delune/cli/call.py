"""Call germline SNPs and indels from aligned reads."""

import argparse
import json
import logging
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from delune.cli.call_options import add_call_options, depths, request_from
from delune.cli.options import add_option, bounded, require_confident
from delune.cores import default_threads
from delune.errors import DeluneError
from delune.files import refuse_overwriting, scratch_in

if TYPE_CHECKING:
    from delune.benchmark.scoring import Scorer
    from delune.calling.outputs import Totals
    from delune.calling.plan import Job

log = logging.getLogger(__name__)

_INPUTS = {
    "bam": "Reads",
    "ref": "Reference",
    "regions": "Regions",
    "sites": "Sites",
    "primers": "Primers",
    "par": "Pseudoautosomal regions",
    "truth": "Truth",
    "confident": "Confident regions",
    "stratification": "Stratification",
    "low_complexity": "Low complexity",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_options(parser)
    parser.add_argument("--output", type=Path, required=True, help="the VCF to write, named *.vcf.gz")
    parser.add_argument(
        "--threads",
        type=bounded(int, 1),
        default=default_threads(),
        metavar="N",
        help="default: %(default)s",
    )
    group = parser.add_argument_group("benchmark")
    for name, kind, metavar, text in [
        ("truth", Path, "VCF", "score the calls against these true variants; needs --confident"),
        ("confident", Path, "BED", "the regions in which the truth is complete"),
        ("stratification", Path, "TSV", "subsets to score apart: a name, a tab and a BED file on each line"),
        ("low_complexity", Path, "BED", "low-complexity regions (default: the reference's short repeats)"),
        ("truth_sample", str, "NAME", "the truth's sample, if it has several (default: the calls')"),
        ("coverages", depths, "10,20,30", "also subsample the reads to these depths, and call and score each"),
    ]:
        add_option(group, name, type=kind, metavar=metavar, help=text)


def run(arguments: argparse.Namespace) -> None:
    started, output = time.monotonic(), arguments.output
    _check_options(arguments)

    from delune.benchmark.report import Sources, write_report
    from delune.calling.outputs import FIRST_STAGE, GVCF, MASK, RUN, TAGGED, sibling
    from delune.calling.plan import prepare
    from delune.calling.summary import describe

    inputs = {label: path for name, label in _INPUTS.items() if (path := getattr(arguments, name))}
    summary, report = sibling(output, RUN), sibling(output, ".report.html")
    others = [sibling(output, end) for end in (GVCF, MASK, FIRST_STAGE, *TAGGED * arguments.haplotag)]
    refuse_overwriting([output, summary, report, *others], inputs.values())
    with scratch_in(output.parent) as scratch:
        request = request_from(arguments)
        job = prepare(replace(request, keep_first_stage=True) if arguments.truth else request, scratch)
        scorer = _checked_scorer(arguments, job, scratch) if arguments.truth else None
        call = partial(_call, arguments, scratch)
        log.info("%s", describe(job.plan, call(job, output)))
        report.unlink(missing_ok=True)  # An earlier run's must not outlast its calls, should the benchmark fail.
        sources = Sources(summary)
        if scorer:
            sources = Sources(summary, _score(scorer), scorer.first_stage(), list(scorer.coverages(call)))
        write_report(report, sources, {label: path.name for label, path in inputs.items()})
    written = [output, *(sibling(output, end) for end in json.loads(summary.read_bytes())["also_written"])]
    log.info("Wrote %s and %s in %.1f s.", ", ".join(map(str, written)), report, time.monotonic() - started)


def _check_options(arguments: argparse.Namespace) -> None:
    output = arguments.output
    if not output.name.endswith(".vcf.gz") or output.is_dir():
        raise DeluneError(f"{output}: the output is a bgzipped VCF file. Give --output a name that ends in .vcf.gz.")
    if output.name.endswith(".g.vcf.gz"):
        raise DeluneError(
            f"{output}: --output names the plain VCF. Give NAME.vcf.gz, and --gvcf writes NAME.g.vcf.gz beside it."
        )
    require_confident(arguments)
    for name in ("confident", "stratification", "low_complexity", "truth_sample", "coverages"):
        if getattr(arguments, name) and not arguments.truth:
            raise DeluneError(f"--{name.replace('_', '-')} is for scoring the calls. Give a truth set with --truth.")


def _call(arguments: argparse.Namespace, scratch: Path, job: "Job", output: Path) -> "Totals":
    from tqdm import tqdm

    from delune.calling.summary import write_calls
    from delune.calling.warm_up import warm_up
    from delune.calling.workers import call_chunks
    from delune.genome.windows import chunks_of

    plan = job.plan
    chunks = chunks_of(plan.windows, arguments.chunk_size)
    processes = min(arguments.threads, len(chunks))
    if processes > 1:
        warm_up(job.model)
    tqdm.monitor_interval = 0  # Its monitor is a thread, and threads do not survive a fork.
    parts = call_chunks(job, chunks, processes)
    progress = tqdm(parts, f"Calling {output.name}", len(plan.windows), leave=False, unit="window", disable=None)
    return write_calls(plan, progress, job.reference, scratch, output, job.alignments, arguments.threads)


def _checked_scorer(arguments: argparse.Namespace, job: "Job", scratch: Path) -> "Scorer":
    from delune.benchmark.run import Inputs
    from delune.benchmark.scoring import Scorer

    optional = {name: getattr(arguments, name) for name in ("regions", "stratification", "low_complexity")}
    inputs = Inputs(arguments.output, arguments.truth, arguments.confident, job.reference.path, **optional)
    scorer = Scorer(job, inputs, arguments.truth_sample, arguments.coverages or [], scratch)
    scorer.check()
    return scorer


def _score(scorer: "Scorer") -> list[Path]:
    from delune.benchmark.tables import printed

    result = scorer.calls()
    log.info("\n%s\n", printed(result.scores))
    return list(result.files.values())
