"""A VCF against a truth set, contig by contig."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from delune.benchmark.joining import clear_snps, join_alleles
from delune.benchmark.judging import Judgement, judge
from delune.benchmark.kinds import TYPES
from delune.benchmark.scores import Counts
from delune.benchmark.tally import Tally
from delune.errors import DeluneError
from delune.files import require_file
from delune.genome.reference import Reference, name_hint
from delune.genome.regions import Regions
from delune.variants.checking import contig_bases, require_same_reference
from delune.variants.reading import CallSet, Records, no_records, read_variants

log = logging.getLogger(__name__)


class Contig(NamedTuple):
    name: str
    bases: np.ndarray
    truth: Records
    calls: Records
    judgement: Judgement


def score_vcf(
    vcf: Path, truth: Path, reference: Reference, regions: Regions, sample: str | None = None
) -> dict[str, Counts]:
    """The passing calls' counts within `regions`, under Overall, SNP, Indel, Insertion and Deletion."""
    tally = Tally()
    for contig in compare(*read_both(vcf, truth, reference, sample), reference, regions):
        tally.add(contig.judgement)
    return {name: tally.counts("PASS", mask) for name, mask in TYPES.items()}


def read_both(
    vcf: Path, truth: Path, reference: Reference, sample: str | None, truth_sample: str | None = None
) -> tuple[CallSet, CallSet]:
    """The truth as it is written, and the calls split into SNPs and indels."""
    require_file(vcf, "--vcf")
    require_file(truth, "--truth")
    calls = read_variants(vcf, sample, split=True)
    _require_contigs(calls, reference)
    known = read_variants(truth, truth_sample or sample, option="--truth-sample")
    # A whole genome's truth may be used with a reference of some of its chromosomes.
    if reference.lengths.keys().isdisjoint(known.contigs):
        _require_contigs(known, reference)
    if missing := [contig for contig in known.contigs if contig not in reference.lengths]:
        log.warning(f"warning: {truth}: left out {len(missing)} contigs that the reference lacks, from {missing[0]}.")
    for each in (known, calls):
        for reason, number in each.skipped.items():
            log.warning(f"warning: {each.path}: left out {number:,} records with {reason}.")
    return known, calls


def _require_contigs(calls: CallSet, reference: Reference) -> None:
    for contig in calls.contigs:
        if contig not in reference.lengths:
            raise DeluneError(
                f"{calls.path}: is on a different reference from {reference.path.name}, which has no contig {contig} "
                f"({name_hint(contig, reference.lengths)}). Give truth, calls and --ref with the same contig names."
            )


def compare(truth: CallSet, calls: CallSet, reference: Reference, confident: Regions) -> Iterator[Contig]:
    """Judge each contig that has variants or confident regions, in the reference's order. Empties both call sets."""
    for name, length in reference.lengths.items():
        if name in truth.contigs or name in calls.contigs or name in confident.intervals:
            bases = contig_bases(reference, name)
            for each in (truth, calls):
                require_same_reference(each, name, bases, reference)
            known = clear_snps(bases, truth.contigs.pop(name, no_records()))
            called = clear_snps(bases, join_alleles(bases, calls.contigs.pop(name, no_records())))
            judgement = judge(bases, known, called, confident.within(name, 0, length))
            if len(crowded := judgement.crowded):
                log.warning(
                    f"warning: {name} has too many ways to match at {len(crowded):,} positions, from {crowded[0] + 1}; "
                    "some true calls there may count as false."
                )
            yield Contig(name, bases, known, called, judgement)
