"""Candidates, tensors, allele lists and calls against Clair3's own output.

Each difference must be explained by a named bug of Clair3's, and each bug's cases are counted.
"""

import csv
from collections import Counter
from dataclasses import asdict
from functools import cache
from math import ceil, log10
from types import SimpleNamespace

import numpy as np
import pysam
import pytest

from clair3_golden import clair3_haplotags, parse_alleles
from delune.genome.reference import Reference
from delune.genome.sequence import encode
from delune.genome.windows import Window
from delune.models.alignment_rows import DWELL, HAPLOTYPE
from delune.models.clair3_alleles import pileup_alleles
from delune.models.clair3_decoder import decode_sites
from delune.models.clair3_full_alignment import Clair3FullAlignment, alignment_tensors
from delune.models.clair3_import import clair3_model
from delune.models.clair3_pileup import Clair3Pileup
from delune.models.pileup_tensor import pileup_tensors
from delune.models.seam import Haplotags, Pileup
from delune.reads.alignments import Alignments, ReadFilter, SpanReads
from delune.reads.candidates import CandidateRule, find_candidates
from delune.reads.counts import count_reads, depths
from delune.variants.sites import called_genotype

SETS = {
    "ont": ("hg002_ont_r10_chr20_5M", Window("chr20", 5_019_000, 5_065_000), 0.15, 89),
    "hifi": ("hg002_hifi_revio_chr20_9M", Window("chr20", 9_000_000, 9_085_000), 0.08, 55),
    "edge": (None, Window("edge", 0, 3000), 0.15, 89),
}
PILEUP_DROPS, FULL_ALIGNMENT_DROPS = 3844, 2316  # B1: Clair3's two stages drop different flags.


def write_bam(path, header, reads):
    with pysam.AlignmentFile(path, "wb", header=header) as bam:
        for read in reads:
            bam.write(read)
    pysam.index(str(path))
    return path


def pile_up(bam, fasta, span, dropped_flags, once_per_molecule=False, **others):
    filters = ReadFilter(dropped_flags=dropped_flags, once_per_molecule=once_per_molecule, **others)
    batches = SpanReads(Alignments(bam, bam.with_suffix(".bam.bai"), fasta), span, filters)
    return Pileup(batches, count_reads(batches, encode(Reference(fasta).fetch(*span))), np.empty(0, np.int64))


@pytest.fixture(scope="module")
def load(shared, tmp_path_factory):
    folder = shared / "clair3-format" / "golden"

    @cache
    def load(name):
        data, region, indel_min_af, rows = SETS[name]
        work = tmp_path_factory.mktemp(name)
        if data:
            bam, fasta = shared / "data" / data / "reads.bam", shared / "data" / data / "ref.fa.gz"
            span = Window(region.contig, region.start - 100, region.end + 100)
        else:
            span, fasta = region, work / "edge.fa"
            fasta.write_bytes((folder / "edge.fa").read_bytes())
            with pysam.AlignmentFile(folder / "edge.sam.gz") as sam:
                bam = write_bam(work / "edge.bam", sam.header, sam)
        golden = dict(np.load(folder / f"{name}.npz"))
        pileup = pile_up(bam, fasta, span, PILEUP_DROPS)
        return SimpleNamespace(
            **golden,
            bam=bam,
            fasta=fasta,
            region=region,
            span=span,
            rule=CandidateRule(indel_min_af=indel_min_af),
            rows=rows,
            phased=folder / f"{name}.phased.vcf.gz",
            pileup=pileup._replace(candidates=golden["pileup_pos"].astype(np.int64) - 1 - span.start),
        )

    return load


def golden_alleles(case, stage):
    positions, depth, texts = (getattr(case, f"{stage}_{array}") for array in ("pos", "depth", "alleles"))
    bases = case.pileup.counts.reference[positions - 1 - case.span.start]
    return [parse_alleles(chr(base), reads, text.decode()) for base, reads, text in zip(bases, depth, texts)]


@pytest.mark.parametrize(("name", "b4"), [("ont", 0), ("hifi", 0), ("edge", 14)])
def test_candidates(load, name, b4):
    case = load(name)
    counts = case.pileup.counts
    found = find_candidates(counts, case.rule)
    found = found[(found + case.span.start >= case.region.start) & (found + case.span.start < case.region.end)]
    covered = np.pad(depths(counts, np.arange(len(counts.reference))) > 0, (17, 18))
    # B4: Clair3 skips sites near the end of the contig or of the coverage. We keep them.
    inside = np.array([position >= 17 and covered[position + 1 : position + 36].all() for position in found])
    assert found[inside].tolist() == case.pileup.candidates.tolist()
    assert (~inside).sum() == b4


@pytest.mark.parametrize(("name", "b3"), [("ont", 0), ("hifi", 0), ("edge", 59)])
def test_pileup_tensors(load, name, b3):
    case = load(name)
    # B3: Clair3 adds each read base that is not A, C, G or T to channel 17 of the position before.
    strays = np.zeros(case.span.end - case.span.start + 1, np.int32)
    with pysam.AlignmentFile(case.bam) as bam:
        for read in bam.fetch(*case.span):
            sequence = read.query_sequence
            if not read.flag & PILEUP_DROPS and read.mapping_quality >= 5 and set(sequence) - set("ACGT"):
                for offset, position in read.get_aligned_pairs(matches_only=True):
                    strays[position - case.span.start] += sequence[offset] not in "ACGT"
    strays = strays[case.pileup.candidates[:, None] + np.arange(-15, 18)]
    expected = case.pileup_tensor.copy()
    expected[:, :, 17] -= strays
    np.testing.assert_array_equal(pileup_tensors(case.pileup.counts, case.pileup.candidates), expected)
    assert strays.any(axis=1).sum() == b3


@pytest.mark.parametrize("name", SETS)
def test_pileup_allele_lists(load, name):
    case = load(name)
    # Dicts compare without regard to order, which is all that Clair3's hash order (B5) changes.
    ours = [pileup_alleles(case.pileup.counts, position) for position in case.pileup.candidates]
    assert ours == golden_alleles(case, "pileup")


def gather_like_clair3(case, work):
    """From the reads that Clair3's second stage uses: our gathering, its haplotags, and the reads lost to B2."""
    first, last = case.full_pos[[0, -1]].tolist()
    with pysam.AlignmentFile(case.bam) as bam:
        reads = bam.fetch(case.span.contig, max(0, first - 17), last + 16)
        usable = [read for read in reads if not read.flag & FULL_ALIGNMENT_DROPS and read.mapping_quality >= 5]
        named = {}
        for read in usable:
            named.setdefault(read.query_name, read)  # B2: Clair3 keeps only the first alignment of a name.
        kept = write_bam(work / "kept.bam", bam.header, named.values())
    with pysam.VariantFile(case.phased) as vcf:
        calls = [(record, record.samples[0]) for record in vcf]
    snps = [(snp.start, snp.alts[0], call["GT"] == (0, 1), call["PS"]) for snp, call in calls if call.phased]
    with pysam.FastaFile(str(case.fasta)) as fasta:  # B22: lower case stays, and matches no read.
        tags = clair3_haplotags(named.values(), snps, lambda start, end: fasta.fetch(case.span.contig, start, end))
    positions = case.full_pos.astype(np.int64) - 1 - case.span.start
    pileup = pile_up(kept, case.fasta, case.span, FULL_ALIGNMENT_DROPS)._replace(candidates=positions)
    everything = np.ones(len(positions), bool)

    def gather(rows):
        return Clair3FullAlignment(None, rows).gather(pileup, everything, everything)

    return gather, tags, len(usable) - len(named)


@pytest.mark.parametrize(("name", "b2", "b6"), [("ont", 0, 0), ("hifi", 0, 15), ("edge", 3, 4)])
def test_full_alignment_tensors_and_allele_lists(load, name, b2, b6, tmp_path):
    case = load(name)
    gather, haplotags, repeated_names = gather_like_clair3(case, tmp_path)
    evidence, unlimited = gather(case.rows), gather(1000)
    assert [site.alleles for site in evidence] == golden_alleles(case, "full")
    assert [len(site.molecules) for site in unlimited] == case.full_reads.tolist()
    crowded = case.full_reads > case.rows
    tensors = alignment_tensors(evidence, haplotags, case.rows)
    np.testing.assert_array_equal(tensors[~crowded], case.full_tensor[~crowded])
    # B6: Clair3 drops excess reads at random. Its rows and ours are both drawn, in order, from the same full set.
    for index in np.flatnonzero(crowded):
        every_row = alignment_tensors([unlimited[index]], haplotags, case.full_reads[index])[0]
        for tensor in (tensors[index], case.full_tensor[index]):
            remaining = (row.tobytes() for row in every_row)
            assert all(row.tobytes() in remaining for row in tensor)
    assert set(np.unique(tensors[..., HAPLOTYPE])) == {0, 30, 60, 90}
    assert (repeated_names, crowded.sum()) == (b2, b6)


def test_dwell_channel(load, tmp_path):
    case = load("edge")
    _, haplotags, _ = gather_like_clair3(case, tmp_path)
    positions = case.full_pos.astype(np.int64) - 1
    pileup = pile_up(tmp_path / "kept.bam", case.fasta, case.span, FULL_ALIGNMENT_DROPS, moves=True)
    tensors = every_tensor(Clair3FullAlignment(None, 89, dwell=True), pileup, positions, haplotags)[1]
    roomy = case.full_reads <= 89
    np.testing.assert_array_equal(tensors[roomy, ..., :DWELL], case.full_tensor[roomy])
    ours, theirs = tensors[roomy, ..., DWELL], case.full_dwell[roomy]
    # B7: where a dwell is above 127, Clair3 wraps it round, and we cap it.
    assert set(ours[ours != theirs]) == {127}
    assert 0 < (ours != theirs).sum() < 0.01 * np.count_nonzero(theirs)


def every_tensor(network, pileup, positions, haplotags):
    everything = np.ones(len(positions), bool)
    evidence = network.gather(pileup._replace(candidates=positions), everything, everything)
    return evidence, alignment_tensors(evidence, haplotags, network.rows)


@pytest.fixture(scope="module")
def illumina(shared):
    data, span = shared / "data" / "hg001_illumina_chr21_16M", Window("chr21", 16_619_000, 16_701_000)
    golden = np.load(shared / "clair3-format" / "golden" / "ilmn.npz")
    model = clair3_model(None, "ilmn", "illumina")
    pileup = pile_up(data / "reads.bam", data / "ref.fa.gz", span, **asdict(model.read_filter))
    return SimpleNamespace(**golden, span=span, fasta=data / "ref.fa.gz", model=model, pileup=pileup)


def test_illumina_candidates_pileup_tensors_and_allele_lists(illumina):
    counts, positions = illumina.pileup.counts, illumina.pileup_pos.astype(np.int64) - 1 - illumina.span.start
    found = find_candidates(counts, illumina.model.candidates)
    assert found[(found >= 1000) & (found < 81_000)].tolist() == positions.tolist()
    np.testing.assert_array_equal(pileup_tensors(counts, positions), illumina.pileup_tensor)
    assert [pileup_alleles(counts, at, mpileup=True) for at in positions] == golden_alleles(illumina, "pileup")


def test_illumina_full_alignment_tensors_of_realigned_reads(illumina, shared, tmp_path):
    with pysam.AlignmentFile(shared / "clair3-format" / "golden" / "ilmn.realigned.sam.gz") as sam:
        bam = write_bam(tmp_path / "realigned.bam", sam.header, sam)
    pileup = pile_up(bam, illumina.fasta, illumina.span, **asdict(illumina.model.read_filter))
    positions = illumina.full_pos.astype(np.int64) - 1 - illumina.span.start
    evidence, tensors = every_tensor(Clair3FullAlignment(None, 55, mpileup=True), pileup, positions, Haplotags.none())
    assert [site.alleles for site in evidence] == golden_alleles(illumina, "full")
    np.testing.assert_array_equal(tensors, illumina.full_tensor)
    assert (illumina.full_reads > 55).any()


def decode_one(listed, heads):
    qualities, variants = decode_sites(heads[None], encode(listed.base), np.array([0]), lambda _: listed)
    return qualities[0], variants.get(0)


def matches(record, quality, site):
    """Whether a call has the alleles, genotype, QUAL, DP and AD of Clair3's record."""
    # Near certainty, one float32 rounding of the score moves QUAL by more than its last digit.
    if abs(quality - float(record["QUAL"])) > 0.011 + 1e-7 * 10 ** (quality / 10):
        return False
    if site is None:
        return record["GT"] == "0/0"
    genotype = "/".join(map(str, called_genotype(site)))
    ours = (",".join(site.alleles), genotype, str(site.depth), ",".join(map(str, site.support)), site.quality)
    return ours == (f"{record['REF']},{record['ALT']}".upper(), record["GT"], record["DP"], record["AD"], quality)


def verdict(record, listed, heads):
    """`same`, or the bug that explains how our call differs from Clair3's.

    B10: Clair3 never calls an insertion of 50 bases. B11: where it calls another base beside a deletion, it swaps
    their counts, and the base may be one that no read shows.
    """
    quality, site = decode_one(listed, heads)
    if matches(record, quality, site):
        if site is not None:
            check_likelihoods(record, site)
        return "same"
    if site is not None and any(len(allele) == len(site.alleles[0]) + 50 for allele in site.alleles):
        shorter = {bases: reads for bases, reads in listed.insertions.items() if len(bases) < 50}
        assert verdict(record, listed._replace(insertions=shorter), heads) != "B10"
        return "B10"
    ref, (deletion, other) = record["REF"].upper(), record["ALT"].upper().split(",")
    assert (len(deletion), len(other)) == (1, len(ref))
    own_reads, other_reads, deletion_reads = record["AD"].split(",")
    if other[0] in listed.substitutions:
        corrected, bug = {"AD": f"{own_reads},{deletion_reads},{other_reads}"}, "B11 swapped"
    elif listed.substitutions:
        base, reads = max(listed.substitutions.items(), key=lambda item: item[1])
        corrected = {"ALT": f"{deletion},{base}{ref[1:]}", "AD": f"{own_reads},{deletion_reads},{reads}"}
        bug = "B11 unseen"
    else:
        corrected, bug = {"ALT": deletion, "GT": "0/1", "AD": f"{own_reads},{deletion_reads}"}, "B11 unseen"
    assert matches(record | corrected, quality, site)
    return bug


def check_likelihoods(record, site):
    """Our probabilities give Clair3's PL, except that the call is raised to the top where it was not there."""
    theirs = np.array(record["PL"].split(","), int)
    losses = [-10 * log10(probability + 1e-8) for probability in site.probabilities]
    ours = np.array([ceil(loss - min(losses)) for loss in losses])
    called = np.argmax(site.probabilities)
    if theirs[called] == 0:
        assert ours.tolist() == theirs.tolist()
    else:  # Raising it also shifts the others against PL's floor, which is near 80.
        assert ours[called] == 0
        assert np.abs(np.delete(ours.clip(0, 60) - theirs.clip(0, 60), called)).max() <= 1


def test_decoder_on_every_category(shared):
    with (shared / "clair3-format" / "golden" / "decoder.tsv").open() as table:
        records = list(csv.DictReader(table, delimiter="\t"))
    verdicts = Counter(
        verdict(
            record,
            parse_alleles(record["ref_base"], record["depth"], record["alleles"]),
            np.array(record["probs"].split(","), np.float32),
        )
        for record in records
    )
    assert verdicts == {"same": 355, "B10": 12, "B11 swapped": 11, "B11 unseen": 22}


def golden_records(case, stage):
    fields = ("REF", "ALT", "QUAL", "FILTER", "GT", "GQ", "DP", "AD", "AF", "PL")
    return [dict(zip(fields, line.decode().split("\t"))) for line in getattr(case, f"{stage}_call")]


@pytest.mark.parametrize(
    ("name", "stage", "expected"),
    [
        ("ont", "pileup", {"same": 310, "B11 swapped": 1, "B11 unseen": 31}),
        ("ont", "full", {"same": 315, "B11 swapped": 4, "B11 unseen": 23}),
        ("hifi", "pileup", {"same": 245, "B11 swapped": 1, "B11 unseen": 47}),
        ("hifi", "full", {"same": 263, "B11 unseen": 30}),
        ("edge", "pileup", {"same": 107, "B11 swapped": 1, "B11 unseen": 9}),
        ("edge", "full", {"same": 103, "B10": 1, "B11 swapped": 1, "B11 unseen": 12}),
    ],
)
def test_decoder_on_the_sets(load, name, stage, expected):
    case = load(name)
    cases = golden_records(case, stage), golden_alleles(case, stage), getattr(case, f"{stage}_probs")
    assert Counter(map(verdict, *cases)) == expected


def replay(heads):
    """A predictor that hands out Clair3's probabilities in turn."""
    remaining = iter(heads)
    return lambda inputs: np.array([next(remaining) for _ in next(iter(inputs.values()))])


def changed_by_b5(case, stage, variants):
    """How many calls differ from those that Clair3's order of the same alleles gives. Each must be a tie."""
    changed = 0
    for position, listed, heads in zip(
        getattr(case, f"{stage}_pos"), golden_alleles(case, stage), getattr(case, f"{stage}_probs")
    ):
        ours, theirs = variants.pop(position - 1 - case.span.start, None), decode_one(listed, heads)[1]
        assert (ours is None) == (theirs is None)
        if ours and ours._replace(start=0) != theirs:
            assert (sorted(ours.support), ours.quality) == (sorted(theirs.support), theirs.quality)
            changed += 1
    assert not variants
    return changed


@pytest.mark.parametrize(("name", "b5"), [("ont", 4), ("hifi", 0), ("edge", 0)])
def test_pileup_calls_from_reads(load, name, b5):
    case = load(name)
    calls = Clair3Pileup(replay(case.pileup_probs)).call(case.pileup)
    expected = [float(record["QUAL"]) for record in golden_records(case, "pileup")]
    np.testing.assert_allclose(calls.confidence, expected, atol=0.011)
    assert all(site.start == case.pileup.candidates[index] for index, site in calls.variants.items())
    assert changed_by_b5(case, "pileup", {site.start: site for site in calls.variants.values()}) == b5


@pytest.mark.parametrize(("name", "b5"), [("ont", 5), ("hifi", 2), ("edge", 0)])
def test_full_alignment_calls_from_reads(load, name, b5, tmp_path):
    case = load(name)
    gather, haplotags, _ = gather_like_clair3(case, tmp_path)
    by_depth = np.argsort(case.full_reads.clip(max=case.rows), kind="stable")
    calls = Clair3FullAlignment(replay(case.full_probs[by_depth]), case.rows).call(gather(case.rows), haplotags)
    assert (calls.spans + case.span.start).tolist() == [[position - 1, position] for position in case.full_pos]
    assert changed_by_b5(case, "full", {site.start: site for site in calls.variants}) == b5
