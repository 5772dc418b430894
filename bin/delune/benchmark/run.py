"""A whole benchmark: from the user's files to its tables and annotated VCF."""

import logging
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pysam

from delune.benchmark import annotating, strata
from delune.benchmark.comparing import Contig, compare, read_both
from delune.benchmark.happy import write_happy
from delune.benchmark.judging import Judgement
from delune.benchmark.scores import EVERYWHERE, Score
from delune.benchmark.tables import write_scores, write_thresholds
from delune.benchmark.tally import Tally, scores_of, thresholds_of
from delune.calling.samplesheet import safe_name
from delune.errors import DeluneError
from delune.files import refuse_overwriting, require_file, scratch_in
from delune.genome.reference import Reference, indexed_reference, name_hint
from delune.genome.regions import Regions, read_bed

log = logging.getLogger(__name__)

# The summary comes last, so that it stands for all of them.
SUFFIXES = ("annotated.vcf.gz", "annotated.vcf.gz.tbi", "metrics.csv", "qual.csv", "extended.csv", "summary.csv")


@dataclass(frozen=True)
class Inputs:
    vcf: Path
    truth: Path
    confident: Path
    ref: Path
    regions: Path | None = None
    stratification: Path | None = None
    low_complexity: Path | None = None


@dataclass(frozen=True)
class Result:
    scores: list[Score]
    files: dict[str, Path]  # By suffix.


def benchmark(inputs: Inputs, outdir: Path, sample: str | None = None, truth_sample: str | None = None) -> Result:
    beds = strata.read_stratification(inputs.stratification) if inputs.stratification else {}
    with scratch_in(outdir) as scratch:
        reference = indexed_reference(inputs.ref, scratch)
        confident = _confident(inputs, reference)
        repeats = _bed(inputs.low_complexity, "--low-complexity", reference) if inputs.low_complexity else None
        truth, calls = read_both(inputs.vcf, inputs.truth, reference, sample, truth_sample)
        files = {suffix: outdir / f"{safe_name(sample or calls.sample)}.{suffix}" for suffix in SUFFIXES}
        refuse_overwriting(files.values(), [*astuple(inputs), *beds.values()])
        (work := scratch / ".outputs").mkdir()

        judgements: dict[str, Judgement] = {}
        tallies = {name: Tally() for name in (EVERYWHERE, strata.LOW_COMPLEXITY, strata.NOT_LOW_COMPLEXITY)}
        with pysam.BGZFile(str(work / "annotated.vcf.gz"), "wb", None) as vcf:
            vcf.write(annotating.header(reference.lengths))
            for contig in compare(truth, calls, reference, confident):
                for text in filter(None, annotating.records(contig)):
                    vcf.write(text)
                _tally_contig(tallies, contig, confident, repeats)
                judgements[contig.name] = contig.judgement
                del contig  # The next one's bases would otherwise join these in memory.
        pysam.tabix_index(str(work / "annotated.vcf.gz"), preset="vcf")
        tallies |= {name: _tally_stratum(bed, judgements, confident, reference) for name, bed in beds.items()}

        scores = scores_of(tallies)
        _warn_if_empty(scores[0], inputs)
        write_scores(work / "metrics.csv", scores)
        write_thresholds(work / "qual.csv", thresholds_of(list(judgements.values())))
        write_happy(work / "summary.csv", work / "extended.csv", tallies)
        for suffix, path in files.items():
            (work / suffix).replace(path)
    return Result(scores, files)


def _bed(path: Path, option: str, reference: Reference) -> Regions:
    require_file(path, option)
    regions = read_bed(path)
    if regions.intervals and reference.lengths.keys().isdisjoint(regions.intervals):
        contig = next(iter(regions.intervals))
        raise DeluneError(
            f"{path}: none of its contigs is in {reference.path.name}, which lacks {contig} "
            f"({name_hint(contig, reference.lengths)}). Give {option} with the reference's contig names."
        )
    return regions


def _confident(inputs: Inputs, reference: Reference) -> Regions:
    confident = _bed(inputs.confident, "--confident", reference)
    wanted = _bed(inputs.regions, "--regions", reference) if inputs.regions else confident
    shared = {
        name: strata.intersect(confident.within(name, 0, length), wanted.within(name, 0, length))
        for name, length in reference.lengths.items()
        if name in confident.intervals
    }
    if not any(map(len, shared.values())):
        raise DeluneError(
            f"{inputs.confident}: none of its regions lies within {inputs.regions or inputs.ref}, so there is nothing "
            "to score. Check that both are for the same assembly and chromosomes."
        )
    return Regions({name: intervals for name, intervals in shared.items() if len(intervals)})


def _tally_contig(tallies: dict[str, Tally], contig: Contig, confident: Regions, repeats: Regions | None) -> None:
    length = len(contig.bases)
    sure = confident.within(contig.name, 0, length)
    tracts = repeats.within(contig.name, 0, length) if repeats else strata.low_complexity(contig.bases)
    rest = np.concatenate([[0], tracts.ravel(), [length]]).reshape(-1, 2)
    tallies[EVERYWHERE].add(contig.judgement)
    tallies[strata.LOW_COMPLEXITY].add(contig.judgement, tracts)
    tallies[strata.NOT_LOW_COMPLEXITY].add(contig.judgement, tracts, inverted=True)
    for tally, intervals in zip(tallies.values(), (np.array([[0, length]]), tracts, rest)):
        _measure(tally, intervals, sure)


def _tally_stratum(bed: Path, judgements: dict[str, Judgement], confident: Regions, reference: Reference) -> Tally:
    """One stratum is in memory at a time: GIAB has hundreds, with millions of intervals."""
    regions, tally = read_bed(bed), Tally()
    if reference.lengths.keys().isdisjoint(regions.intervals):
        log.warning(f"warning: {bed}: none of its contigs is in the reference, so this stratum is empty.")
    for name, judgement in judgements.items():
        intervals = regions.within(name, 0, reference.lengths[name])
        tally.add(judgement, intervals)
        _measure(tally, intervals, confident.within(name, 0, reference.lengths[name]))
    return tally


def _measure(tally: Tally, intervals: np.ndarray, confident: np.ndarray) -> None:
    tally.size += strata.size(intervals)
    tally.confident_size += strata.size(strata.intersect(intervals, confident))


def _warn_if_empty(overall: Score, inputs: Inputs) -> None:
    if not overall.counts.truth_tp + overall.counts.fn:
        log.warning(f"warning: {inputs.truth}: has no passing variant within {inputs.confident}.")
