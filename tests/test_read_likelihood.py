"""The read-likelihood encoder's kernels against naive twins."""

import random
from functools import cache

import numpy as np
import pytest

from delune.genome.sequence import decode, encode, repeat_tract, run_lengths
from delune.models import segments as cut
from delune.models.homopolymers import homopolymer_errors
from delune.models.loci import INDEL_BIT, Loci, find_loci
from delune.models.read_likelihood import ReadLikelihood, pose
from delune.models.realignment import gap_costs, mismatch_cost, realign
from delune.models.seam import Haplotags, Pileup
from delune.ragged import row
from delune.reads.alignments import Alignments
from delune.reads.counts import ALIGNED, count_reads
from delune.reads.sampling import MAX_READS, sample_rows
from random_reads import random_sample, span_reads, steps
from samples import Variant, make_read, random_bases, snp, write_bam, write_fasta


@pytest.mark.parametrize("seed", range(30))
def test_segments_hold_each_reads_bases_over_each_locus(tmp_path, seed):
    reference, reads, alignments = random_sample(tmp_path, seed)
    (batch,), bases = span_reads(alignments, reference)
    spans = np.array([[0, 2], [30, 31], [33, 45], [90, 96], [147, 150]])
    segments = cut.cut_segments(batch, bases, Loci(spans, np.full(150, INDEL_BIT, np.uint8)))
    found = {
        (facts[cut.LOCUS], facts[cut.MOLECULE], decode(row(segments.bases, at)), facts[cut.NEARBY])
        for at, facts in enumerate(segments.facts)
        if not facts[cut.OPEN]
    }
    naive = set()
    for read, molecule in zip(reads, batch.molecules):
        covered = {position: kind for kind, position, _ in steps(read) if kind in "MDN"}
        for locus, (start, end) in enumerate(spans):
            left, right = max(0, start - cut.FLANK), min(150, end + cut.FLANK)
            if all(covered.get(position, "N") != "N" for position in range(left, right)):
                inside = [o for kind, p, o in steps(read) if kind in "MI" and left <= p - (kind == "I") < right]
                near = [
                    (p, o) for kind, p, o in steps(read) if kind == "M" and (0 < start - p <= 64 or 0 <= p - end < 64)
                ]
                mismatches = sum(read[9][offset] != reference[position] for position, offset in near)
                naive.add((locus, molecule, "".join(read[9][offset] for offset in inside), mismatches))
    assert found == naive


def counted(tmp_path, reference, haplotypes):
    """Ten perfect reads of each haplotype, spelt as given."""
    reads = []
    for number, variants in enumerate(haplotypes * 10):
        start, cigar, bases, qualities = make_read(reference, variants, 0, len(reference), random.Random(0), 0, 30)
        reads.append([f"r{number}", 0, "chr1", start + 1, 60, cigar, "*", 0, 0, bases, qualities])
    contigs = {"chr1": reference}
    files = (
        write_bam(tmp_path / "a.bam", contigs, reads),
        tmp_path / "a.bam.bai",
        write_fasta(tmp_path / "a.fa", contigs),
    )
    batches, bases = span_reads(Alignments(*files), reference)
    return batches, count_reads(batches, bases)


def test_every_spelling_of_an_indel_gives_one_locus_and_one_allele(tmp_path):
    reference = random_bases(49) + "GC" + "TA" * 8 + "GC" + random_bases(50)
    spellings = [[Variant(51, "C", "CTA")], [Variant(58, "T", "TAT")], [Variant(67, "A", "ATA")]]
    (batch,), counts = counted(tmp_path, reference, spellings)
    loci = find_loci(counts, np.array([50, 57, 66]), np.array([], np.int64))
    ((start, end),) = loci.spans
    segments = cut.cut_segments(batch, counts.reference, loci)
    assert start <= 50 and end >= 67
    assert {decode(row(segments.spellings, at)) for at in range(30)} == {f"{reference[start:51]}TA{reference[51:end]}"}


@pytest.mark.parametrize(("second_haplotype", "leaning"), [(0, 0), (1, 20)])
def test_tags_that_are_all_alike_are_not_trusted(tmp_path, second_haplotype, leaning):
    reference = random_bases(100)
    batches, counts = counted(tmp_path, reference, [[snp(reference, 50)]] * 2)
    evidence = ReadLikelihood.gather(Pileup(batches, counts, np.array([49])), np.array([True]), np.array([True]))
    molecules = np.sort(next(iter(batches)).molecules)
    tags = Haplotags(molecules, np.zeros(20, np.int64), np.where(np.arange(20) < second_haplotype, -5.0, 5.0))
    assert np.count_nonzero(pose(evidence, tags).lean) == leaning


def test_homopolymer_errors_are_the_shrunken_means_of_each_class(tmp_path):
    reference = "CG" * 10 + "A" * 9 + "CG" * 10 + "T" * 14 + "CG" * 10
    shorter, longer = Variant(20, "GA", "G"), Variant(49, "G", "GT")
    _, counts = counted(tmp_path, reference, [[shorter, longer], [shorter], [Variant(49, "GT", "G")], [longer]])
    rate = 50 / counts.table[:, :, ALIGNED].sum()  # The first class has no run, and the second lacks three.
    sums = np.array([[0, 32 * 8 * rate, 32], [-0.5, 0.5 + 3 * 20 * rate, 4], [0.25, 0.75, 1]])
    assert homopolymer_errors(counts)[:3] == pytest.approx(sums / np.array([[40], [12], [9]]))


def naive_cost(read, qualities, haplotype, ceiling, open_end):
    runs = run_lengths(encode(haplotype))

    @cache
    def rest(i, j, gap):
        options = [0] if i == len(read) and (open_end or j == len(haplotype)) else []
        if i < len(read) and j < len(haplotype):
            options.append((read[i] != haplotype[j]) * mismatch_cost(qualities[i]) + rest(i + 1, j + 1, ""))
        if i < len(read):
            run = max([1] + [runs[at] for at in (j - 1, j) if 0 <= at < len(haplotype) and haplotype[at] == read[i]])
            opening, extending = gap_costs(run, ceiling)
            options.append(min(opening, qualities[i] + 10, extending if gap == "I" else 99) + rest(i + 1, j, "I"))
        if j < len(haplotype):
            options.append(gap_costs(runs[j], ceiling)[gap == "D"] + rest(i, j + 1, "D"))
        return min(options)

    return rest(0, 0, "")


@pytest.mark.parametrize("seed", range(100))
def test_realignment_matches_trying_every_alignment(seed):
    rng = random.Random(seed)
    haplotype, read = ("".join(rng.choices("AAAC", k=rng.randint(0, 3))) for _ in range(2))
    # Ends that differ, since what matches at an end is taken as aligned.
    haplotype, read, open_end = f"G{haplotype}T", f"T{read}G", bool(seed % 2)
    qualities, ceiling = rng.choices([3, 12, 30, 45], k=len(read)), rng.choice([14, 25, 54])
    sequences = encode(read), np.array(qualities), encode(haplotype), run_lengths(encode(haplotype))
    cost, _, _, inserted, deleted = realign(*sequences, ceiling, open_end, np.empty((2, 9), np.int64))
    assert cost == naive_cost(read, qualities, haplotype, ceiling, open_end)
    assert open_end or inserted - deleted == len(read) - len(haplotype)


@pytest.mark.parametrize(
    ("read", "outcome"),
    [
        ("CGTAAAAAACGTCAG", (0, 0, 0, 0, 0)),
        ("CGTAAAAACGTCAG", (15, 0, 1, 0, 1)),
        ("CGTAAAAAACGACAG", (35, 1, 0, 0, 0)),
        ("CGTAAAAAA" + "TG" * 10 + "CGTCAG", (30 + 19 * 5, 0, 1, 20, 0)),
    ],
)
def test_realignment_counts_what_differs(read, outcome):
    haplotype = encode("CGTAAAAAACGTCAG")
    scratch = np.empty((2, 16), np.int64)
    qualities = np.full(len(read), 30)
    assert realign(encode(read), qualities, haplotype, run_lengths(haplotype), 54, False, scratch) == outcome


@pytest.mark.parametrize("seed", range(10))
def test_repeat_tract_is_the_longest_of_all_repeats_over_a_position(seed):
    bases = "".join(random.Random(seed).choices(["A", "AA", "CA", "CAG", "T"], k=15))
    repeats = [
        (start, end, period)
        for period in range(1, 7)
        for start in range(len(bases))
        for end in range(start + 2 * period + (period > 1), len(bases) + 1)
        if bases[start : end - period] == bases[start + period : end]
    ]
    for position in range(len(bases)):
        start, end, period = repeat_tract(encode(bases), position)
        assert end - start - period == max([0] + [e - s - p for s, e, p in repeats if s <= position < e])


def test_the_cap_keeps_the_same_molecules_in_any_order():
    rng = np.random.default_rng(0)
    molecules = np.tile(rng.integers(2**63, size=500), 2)
    sites, worse = np.zeros(1000, np.int64), np.repeat([1, 0], 500)
    for order in (np.arange(1000), rng.permutation(1000)):
        kept, surplus = sample_rows(sites, molecules[order], worse[order])
        assert molecules[order][kept].tolist() == sorted(set(molecules))[:MAX_READS]
        assert len(surplus) == 500 - MAX_READS and not worse[order][kept].any()


def test_a_site_takes_tags_from_its_commonest_phase_set_only():
    tags = Haplotags(np.array([1, 2, 2, 3, 4]), np.array([10, 10, 50, 50, 50]), np.array([1.0, 2, -3, 4, 5]))
    molecules, sites = np.array([1, 2, 9, 1, 2, 3, 4]), np.array([0, 0, 0, 1, 1, 1, 1])
    assert tags.at_sites(molecules, sites).tolist() == [1, 2, 0, 0, -3, 4, 5]
