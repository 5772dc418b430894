"""The benchmarks of a calling run: of its calls, of its first stage, and at lower depths."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from delune.benchmark.depth import at_depth, estimate_depth
from delune.benchmark.findings import DEPTH
from delune.benchmark.run import SUFFIXES, Inputs, Result, benchmark
from delune.benchmark.strata import read_stratification
from delune.calling.outputs import FIRST_STAGE, RUN, sibling
from delune.calling.plan import Job
from delune.files import refuse_overwriting
from delune.genome.regions import read_bed


def _at_depth(output: Path, depth: float) -> Path:
    return sibling(output, ".coverages") / f"{depth:g}x.vcf.gz"


@dataclass(frozen=True)
class Scorer:
    job: Job
    inputs: Inputs  # Its VCF is the run's output.
    truth_sample: str | None
    depths: Sequence[float]
    scratch: Path

    def check(self) -> None:
        """Score no calls at all, which finds any fault in the truth's files before the reads are called."""
        inputs = self.inputs
        vcfs = [inputs.vcf, *(_at_depth(inputs.vcf, depth) for depth in self.depths)]
        suffixes = [".vcf.gz", RUN, FIRST_STAGE, *(f".{suffix}" for suffix in SUFFIXES)]
        beds = read_stratification(inputs.stratification).values() if inputs.stratification else []
        given = [inputs.truth, inputs.confident, inputs.regions, inputs.stratification, inputs.low_complexity, *beds]
        refuse_overwriting([sibling(vcf, suffix) for vcf in vcfs for suffix in suffixes], given)
        (empty := self.scratch / "empty.vcf").write_text(self.job.plan.header, encoding="utf-8")
        with _errors_only():
            self._score(replace(inputs, vcf=empty), "check")

    def calls(self) -> Result:
        return _moved_beside(self.inputs.vcf, self._score(self.inputs, "calls"))

    def first_stage(self) -> list[Path]:
        """The files of the first stage's benchmark, which stay in the scratch folder."""
        if not self.job.plan.keep_first_stage:
            return []
        inputs = replace(self.inputs, vcf=sibling(self.inputs.vcf, FIRST_STAGE), stratification=None)
        with _errors_only():
            return list(self._score(inputs, "first_stage").files.values())

    def coverages(self, call: Callable[[Job, Path], object]) -> Iterator[list[Path]]:
        """Have `call` write a VCF at each depth that the reads reach. Yield each depth's files."""
        available = estimate_depth(self.job, read_bed(self.inputs.confident)) if self.depths else 0
        for depth in self.depths:
            vcf, record = _at_depth(self.inputs.vcf, depth), self.scratch / f"{depth:g}x.{DEPTH}"
            files = [record]
            if job := at_depth(self.job, depth, available, record):
                vcf.parent.mkdir(exist_ok=True)
                call(job, vcf)
                with _errors_only():
                    files += _moved_beside(vcf, self._score(replace(self.inputs, vcf=vcf), "depth")).files.values()
            yield files

    def _score(self, inputs: Inputs, folder: str) -> Result:
        return benchmark(inputs, self.scratch / folder, self.job.plan.sample, self.truth_sample)


def _moved_beside(vcf: Path, result: Result) -> Result:
    files = {suffix: path.replace(sibling(vcf, f".{suffix}")) for suffix, path in result.files.items()}
    return replace(result, files=files)


@contextmanager
def _errors_only() -> Iterator[None]:
    """Every benchmark of a run would repeat the same warnings about the truth, so only the calls' gives them."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
