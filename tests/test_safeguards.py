"""Each safeguard's FILTER, where it should be and where it should not.

A network may rightly dismiss a suspect allele, so most tests ask the safeguards themselves.
"""

import random
from math import comb

import numpy as np
import pysam
import pytest

from calls import call, sample_fields
from delune.genome.regions import holding
from delune.genome.sequence import encode
from delune.models.seam import Pileup
from delune.reads.alignments import Alignments
from delune.reads.alleles import top_alleles
from delune.reads.candidates import CandidateRule, find_candidates
from delune.reads.counts import LENGTH, SEQUENCE, count_reads
from delune.safeguards.read_ends import NEAR, count_stops
from delune.safeguards.strands import one_strand_chances
from delune.safeguards.suspects import find_suspects, still_suspect
from delune.variants.sites import Site
from random_reads import random_sample, span_reads, steps
from samples import PLATFORMS, insertion, make_read, make_reads, random_bases, snp, write_bam, write_fasta

FLAG, POSITION, MAPQ, BASES = 1, 3, 4, 9
SHORT, LONG = random_bases(1500, 1), random_bases(24_000, 2)


def run(folder, reference, reads, *options):
    group = {"ID": "1", "SM": "sample", "PL": "PACBIO"}
    bam = write_bam(folder / "reads.bam", {"chr1": reference}, reads, [group])
    return call(bam, write_fasta(folder / "ref.fa", {"chr1": reference}), *options)


def suspects_of(folder, reference, reads, haploid=False):
    bam, fasta = (
        write_bam(folder / "reads.bam", {"chr1": reference}, reads),
        write_fasta(folder / "ref.fa", {"chr1": reference}),
    )
    batches, bases = span_reads(Alignments(bam, folder / "reads.bam.bai", fasta), reference)
    counts = count_reads(batches, bases)
    pileup = Pileup(batches, counts, find_candidates(counts, CandidateRule(min_reads=2)))
    return find_suspects(pileup, np.array([[0, len(reference) * haploid]]))


def filters(suspects, variants):
    """The set of FILTER values that these variants would have."""
    return {
        ";".join(reason for reason, spans in suspects.items() if holding(spans, variant.position - 1)) or "PASS"
        for variant in variants
    }


def stack(reference, variants, count, start=0, end=None, clips=(0, 0), strands=(0, 16), name="s"):
    """Faultless reads that all share their ends."""
    before, after = ("A" * size for size in clips)
    start, cigar, bases, qualities = make_read(reference, variants, start, end or len(reference), random, 0, 40)
    cigar = f"{clips[0]}S" * bool(before) + cigar + f"{clips[1]}S" * bool(after)
    rest = ["chr1", start + 1, 60, cigar, "*", 0, 0, before + bases + after, "I" * (len(qualities) + sum(clips))]
    return [[f"{name}{number}", strands[number % len(strands)], *rest] for number in range(count)]


def snps(reference, positions, haplotypes=(0,)):
    return [snp(reference, position, haplotypes) for position in positions]


@pytest.mark.parametrize(
    ("quality", "share", "verdict"), [(0, 0.6, "LowMQ"), (7, 0.6, "LowMQ"), (0, 0.4, "PASS"), (20, 1, "PASS")]
)
def test_low_mq_counts_dropped_reads_and_kept_ones(tmp_path, quality, share, verdict):
    variants = snps(SHORT, [700], (0, 1))
    reads = stack(SHORT, variants, 40)
    for read in reads[: int(40 * share)]:
        read[MAPQ] = quality
    assert filters(suspects_of(tmp_path, SHORT, reads), variants) == {verdict}


@pytest.mark.parametrize(("count", "verdict"), [(24, "ExtraHaplotype"), (4, "PASS")])
def test_a_paralogue_that_long_reads_link_to_two_haplotypes(tmp_path, count, verdict):
    reference = LONG[:9000]  # too short for depth to say anything
    own = [snp(reference, position, (position // 100 % 2,)) for position in (2100, 3000, 3700, 5200, 5900, 6600)]
    copy = snps(reference, range(4000, 5000, 90))
    reads = make_reads("chr1", reference, own, "hifi") + stack(reference, copy, count, 3900, 5100, (500, 500))
    suspects = suspects_of(tmp_path, reference, reads)
    assert filters(suspects, copy) == {verdict}
    assert filters(suspects, own) == {"PASS"}


def test_a_paralogue_that_only_the_depth_of_short_reads_reveals(tmp_path):
    copy, own = snps(LONG, range(10_000, 11_000, 45), (0, 1)), snps(LONG, range(15_000, 16_000, 45))
    extra = make_reads("chr1", "N" * 9900 + LONG[9900:11_100], copy, "illumina", depth=20, seed=1)
    suspects = suspects_of(tmp_path, LONG, make_reads("chr1", LONG, own, "illumina") + extra)
    assert filters(suspects, copy) == {"ExtraHaplotype"}
    assert filters(suspects, own) == {"PASS"}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_density_alone_never_filters(tmp_path, platform):
    rng = random.Random(0)
    variants = [snp(LONG, position, rng.choice([(0,), (1,), (0, 1)])) for position in range(9000, 13_000, 30)]
    assert suspects_of(tmp_path, LONG, make_reads("chr1", LONG, variants, platform)) == {}


def test_a_repeat_that_one_haplotype_aligns_in_two_ways_spoils_no_neighbour(tmp_path):
    reference = LONG[:6000]
    own, spelling = snps(reference, range(500, 6000, 700)), snps(reference, range(2900, 3000, 20))
    reads = (
        stack(reference, [], 16, name="a") + stack(reference, own, 8) + stack(reference, own + spelling, 8, name="b")
    )
    assert filters(suspects_of(tmp_path, reference, reads), own) == {"PASS"}


@pytest.mark.parametrize(("end", "verdict"), [(710, "Breakpoint"), (900, "PASS")])
def test_breakpoint_is_only_beside_the_clip(tmp_path, end, verdict):
    variants = snps(SHORT, [700])
    reads = stack(SHORT, [], 16) + stack(SHORT, variants, 16, end=end, clips=(0, 300), name="a")
    assert filters(suspects_of(tmp_path, SHORT, reads), variants) == {verdict}


@pytest.mark.parametrize(
    ("spacing", "others_end", "verdict"), [(12, None, "Breakpoint"), (60, None, "PASS"), (12, 1000, "PASS")]
)
def test_reads_that_overrun_a_breakpoint_through_a_repeat(tmp_path, spacing, others_end, verdict):
    variants = snps(SHORT, range(700, 950, spacing))
    reads = stack(SHORT, [], 2, end=others_end, clips=(0, 5000))
    reads += stack(SHORT, variants, 2, end=1000, clips=(0, 5000), name="a")
    assert filters(suspects_of(tmp_path, SHORT, reads), variants) == {verdict}


@pytest.mark.parametrize(("length", "verdict"), [(2, "Breakpoint"), (20, "PASS")])
def test_a_long_indel_explains_the_clips_beside_it(tmp_path, length, verdict):
    variants = [insertion(SHORT, 700, random_bases(length, 5))]
    reads = stack(SHORT, [], 16) + stack(SHORT, variants, 8, end=715, clips=(0, 30), name="a")
    assert filters(suspects_of(tmp_path, SHORT, reads), variants) == {verdict}


@pytest.mark.parametrize("tiled", [False, True])
def test_amplicons_with_adapters_have_no_breakpoints(tmp_path, tiled):
    variants, reads = snps(SHORT, [690]), []
    for name, own in (("a", variants), ("b", [])):
        reads += stack(SHORT, own, 100, 300, 710, (25, 25), name=name)
        reads += stack(SHORT, own, 6 * tiled, 600, 1000, (25, 25), name=f"next_{name}")
    assert filters(suspects_of(tmp_path, SHORT, reads), variants) == {"PASS"}


@pytest.mark.parametrize(
    ("without", "carrying", "verdict"),
    [(8, 0, "StrandBias"), (20, 1, "StrandBias"), (10, 10, "PASS"), (2, 0, "PASS"), (0, 0, "PASS")],
)
def test_strand_bias_needs_both_strands(tmp_path, without, carrying, verdict):
    variants = snps(SHORT, [700])
    reads = stack(SHORT, variants, 24, strands=[0]) + stack(SHORT, variants, carrying, strands=[16], name="c")
    reads += stack(SHORT, [], without, strands=[16], name="r")
    assert filters(suspects_of(tmp_path, SHORT, reads), variants) == {verdict}


def test_strand_bias_spares_an_allele_that_the_noisy_strand_lacks(tmp_path):
    variants, reads = snps(SHORT, [700]), []
    for number, position in enumerate((697, 698, 699, 701, 702, 703)):
        reads += stack(SHORT, snps(SHORT, [position]), 1, strands=[16], name=f"r{number}_")
    assert filters(suspects_of(tmp_path, SHORT, stack(SHORT, variants, 40, strands=[0]) + reads), variants) == {"PASS"}


def test_strand_bias_does_not_trust_what_may_be_a_primer(tmp_path):
    variants = snps(SHORT, [700])
    reads = stack(SHORT, variants, 40, strands=[0]) + stack(SHORT, [], 10, end=710, strands=[16], name="r")
    assert filters(suspects_of(tmp_path, SHORT, reads), variants) == {"PASS"}


@pytest.mark.parametrize(
    ("background", "clips", "deep"), [(True, (300, 300), True), (True, (0, 0), False), (False, (300, 300), False)]
)
def test_high_depth_is_never_on_targeted_data(tmp_path, background, clips, deep):
    variants = snps(LONG, [10_500], (0, 1))
    reads = make_reads("chr1", LONG, variants, "hifi", depth=20 * background)
    reads += stack(LONG, variants, 150, 10_000, 11_000, clips)
    assert filters(suspects_of(tmp_path, LONG, reads), variants) == {"HighDepth" if deep else "PASS"}


@pytest.mark.parametrize(
    ("positions", "others", "verdict"),
    [([700], 16, "PASS"), ([700, 800], 16, "ExtraHaplotype"), ([700, 800], 5, "PASS")],
)
def test_a_haploid_has_no_second_haplotype(tmp_path, positions, others, verdict):
    variants = snps(SHORT, positions)
    reads = stack(SHORT, variants, 24) + stack(SHORT, [], others, name="other")
    assert filters(suspects_of(tmp_path, SHORT, reads, haploid=True), variants) == {verdict}


@pytest.mark.parametrize(("others", "verdict"), [(18, "Mixed"), (2, "PASS")])
def test_mixed(tmp_path, others, verdict):
    reads = stack(SHORT, snps(SHORT, [700]), 24) + stack(SHORT, [], others, name="other")
    assert [record[6] for record in run(tmp_path, SHORT, reads, "--ploidy", 1)] == [verdict]


@pytest.mark.parametrize(("options", "verdict"), [([], "LowMQ"), (["--no_safeguards"], "PASS")])
def test_a_suspect_call_keeps_its_record_but_is_called_again_unphased_and_of_gq_0(tmp_path, options, verdict):
    reads = stack(SHORT, snps(SHORT, [700, 800]), 16) + stack(SHORT, [], 16, name="other")
    reads += [[*read[:MAPQ], 0, *read[MAPQ + 1 :]] for read in stack(SHORT, [], 40, name="dropped")]
    records = run(tmp_path, SHORT, reads, "--gvcf", "--phase", *options)
    assert [(record[1], record[6]) for record in records] == [("700", verdict), ("800", verdict)]
    assert {"|" in sample_fields(record)["GT"] for record in records} == {verdict == "PASS"}
    assert verdict == "PASS" or all("STAGE=full_alignment" in record[7] for record in records)
    with pysam.VariantFile(str(tmp_path / "out" / "calls.g.vcf.gz")) as gvcf:
        assert {record.samples[0]["GQ"] == 0 for record in gvcf} == {verdict == "LowMQ"}


def test_doubt_about_an_allele_lasts_only_if_it_is_called():
    sure = [0.0, 1.0, 0.0]
    variants = [Site(10, ["ACGT", "ACTT"], sure, 30, [15, 15]), Site(20, ["ACGT", "A"], sure, 30, [15, 15])]
    spans = np.array([[10, 11], [12, 13], [20, 21], [22, 23], [30, 31]])
    left = still_suspect({"StrandBias": spans, "LowMQ": spans}, variants)
    assert (left["StrandBias"][:, 0].tolist(), left["LowMQ"].tolist()) == ([12, 20], spans.tolist())


@pytest.mark.parametrize("seed", range(20))
def test_stops_match_counting_read_by_read(tmp_path, seed):
    reference, reads, alignments = random_sample(tmp_path, seed)
    batches, bases = span_reads(alignments, reference, once_per_molecule=False)
    positions = np.arange(0, len(reference), 2)
    alleles = np.ascontiguousarray(top_alleles(count_reads(batches, bases), positions)[:, 0])
    stops, naive = np.zeros((2, len(positions), 2, 2, 2), np.int64)
    for batch in batches:
        count_stops(batch, np.full(batch.clips.shape, NEAR, np.int16), positions, alleles, stops)
    for read in reads:
        walk = steps(read)
        start, end = read[POSITION] - 1, max(position + 1 for kind, position, _ in walk if kind in "MDN")
        for site, (position, allele) in enumerate(zip(positions, alleles)):
            shown = shows(read, walk, position, allele[LENGTH], "ACGT"[allele[SEQUENCE] % 4])
            if start <= position < end:
                naive[site, :, read[FLAG] // 16, int(shown)] += [position < start + NEAR, position >= end - NEAR]
    assert stops.tolist() == naive.tolist()


def shows(read, walk, site, length, base):
    if length == 0:
        return any(kind == "M" and position == site and read[BASES][offset] == base for kind, position, offset in walk)
    kinds, size = "".join(step[0] for step in walk), abs(length)
    run = "I" * size if length > 0 else "D" * size
    return any(
        position == site + 1
        and kinds[at : at + size] == run
        and run[0] not in (kinds[:at][-1:], kinds[at + size :][:1])
        for at, (_, position, _) in enumerate(walk)
    )


def test_strand_chances_are_fishers():
    rng = np.random.default_rng(0)
    depth = rng.integers(0, 40, (500, 2)).astype(np.int32)
    alleles = np.zeros((500, 4), np.int32)
    alleles[:, :2] = rng.binomial(depth, rng.choice([0.02, 0.7], (500, 2)))
    naive = np.ones(500)
    for site, (carriers, reads) in enumerate(zip(alleles[:, :2].tolist(), depth.tolist())):
        for (few, many), (here, there) in ((carriers, reads), (carriers[::-1], reads[::-1])):
            if min(reads) >= 5 and 6 * few * there <= many * here:
                ways = sum(comb(here, count) * comb(there, few + many - count) for count in range(few + 1))
                naive[site] = ways / comb(here + there, few + many)
    assert (naive < 1e-4).any()
    assert one_strand_chances(encode(SHORT), np.arange(500), alleles, depth) == pytest.approx(naive)
