"""A look at real reads without any network: their haplotypes, and where they may hold real variants."""

from dataclasses import dataclass, replace

import numpy as np

from delune.genome.regions import Regions, intervals_of, mask_of
from delune.genome.sequence import BASES
from delune.genome.windows import Window
from delune.models.folder import Model
from delune.models.likelihood_inputs import EXCESS_COST, HAPLOTYPE_LEAN, ON_FORWARD, ON_REVERSE
from delune.models.read_likelihood import ReadLikelihood, batches, pose
from delune.models.seam import Haplotags, Pileup
from delune.reads.alleles import top_alleles
from delune.reads.counts import ALIGNED, FORWARD, LENGTH, REVERSE, SEQUENCE, depths
from delune.reads.snps import snp_reads
from delune.stages.phase import phase
from delune.stages.pileup import read_window
from delune.training.truth import Sample

MIN_DEPTH = 12  # Below it, real variants cannot be told from noise without truth.
_CLEAR_LEAD = 1.5  # in EXCESS_COST: a base of quality 25, or a gap outside any homopolymer


@dataclass(frozen=True)
class Survey:
    """One window of a real sample. Positions count from `origin`."""

    sample: Sample
    window: Window
    origin: int
    reference: str
    pileup: Pileup
    haplotags: Haplotags
    surveyed: np.ndarray  # the intervals that may be learnt from
    known: np.ndarray  # for each position: whether the sample's variants there are known
    plain: np.ndarray  # known, and away from any variant: whatever differs there is an error


def survey(sample: Sample, window: Window, model: Model, has_truth: bool) -> Survey:
    """Without truth, what the phased reads support is set aside as unknown, and the rest of the noise is kept."""
    pileup, calls = read_window(sample.alignments, sample.reference, model, window)
    origin, size = calls.origin, len(calls.reference)
    haplotags = phase(snp_reads(pileup.batches, _obvious_heterozygous_snps(pileup, calls.reference))).haplotags
    surveyed = sample.confident.within(*window) - origin
    known = mask_of(surveyed, size)
    if has_truth:
        spans = [(variant.start, variant.end) for variant in sample.variants.get(window.contig, [])]
        variable = np.array(spans, np.int64).reshape(-1, 2) - origin
    else:
        variable = _possibly_real(pileup, haplotags)
        known &= (depths(pileup.counts, np.arange(size)) >= MIN_DEPTH) & ~mask_of(variable + np.array([-6, 6]), size)
    plain = known & ~mask_of(variable + np.array([-20, 20]), size)
    confident = Regions({window.contig: intervals_of(known) + origin})
    own = replace(sample, windows=[window], confident=confident)
    return Survey(own, window, origin, calls.reference, pileup, haplotags, surveyed, known, plain)


def _obvious_heterozygous_snps(pileup: Pileup, reference: str) -> list[tuple[int, str, str]]:
    positions = pileup.candidates
    top = top_alleles(pileup.counts, positions)[:, 0]
    reads, depth = top[:, [FORWARD, REVERSE]], pileup.counts.table[positions, :, ALIGNED]
    share = reads.sum(axis=1) / depth.sum(axis=1).clip(1)
    chosen = (top[:, LENGTH] == 0) & (share > 0.28) & (share < 0.72) & (reads >= 0.15 * depth).all(axis=1)
    chosen &= reads.sum(axis=1) >= 4
    return [(at, reference[at], BASES[base]) for at, base in zip(positions[chosen].tolist(), top[chosen, SEQUENCE])]


def _possibly_real(pileup: Pileup, haplotags: Haplotags) -> np.ndarray:
    """Loci where an allele rivals the reference on one haplotype or, with no phase, has many or good reads."""
    everything = np.ones(len(pileup.candidates), bool)
    problem = pose(ReadLikelihood.gather(pileup, everything, everything), haplotags)
    real = np.zeros(len(problem.spans), bool)
    for loci, inputs, _ in batches(problem):
        sides, excess = inputs["sides"], inputs["pairs"][..., EXCESS_COST]
        lean, runner_up = sides[..., HAPLOTYPE_LEAN], np.sort(excess, axis=2)[..., 1]
        groups = [lean > 0.3, lean < -0.3, sides[..., ON_FORWARD], sides[..., ON_REVERSE], runner_up >= _CLEAR_LEAD]
        votes = np.einsum("gsr,sra->gsa", np.array(groups, np.float32), (excess == 0) & (runner_up > 0)[..., None])
        by_haplotype, by_strand, clear, overall = votes[:2], votes[2:4], votes[4], votes[2:4].sum(axis=0)
        phased, depth = (by_haplotype.sum(axis=2) >= 5).all(axis=0)[:, None], overall.sum(axis=1, keepdims=True)
        on_one = (by_haplotype[..., 1:] >= np.maximum(3, by_haplotype[..., :1])).any(axis=0)
        common = overall[:, 1:] >= np.maximum(3, np.where(phased, 0.4, 0.22) * depth)
        on_both_strands = (by_strand[..., 1:] >= 0.08 * by_strand.sum(axis=2, keepdims=True) - 0.5).all(axis=0)
        well_read = ~phased & (clear[:, 1:] >= np.maximum(3, 0.12 * depth))
        real[loci] = (((on_one | common) & on_both_strands) | well_read).any(axis=1)
    return problem.spans[real]
