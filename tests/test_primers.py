"""`--primers`: a read loses its own primer's bases, and no others."""

import gzip
import random
from dataclasses import replace

import numpy as np
import pytest

from calls import call, expected, genotypes, sample_fields
from delune.genome.sequence import decode
from delune.ragged import row
from delune.reads.primers import Primers, read_primers
from random_reads import random_sample, span_reads, steps
from refusals import refusal
from samples import PLATFORMS, deletion, make_reads, random_bases, snp, write_bam, write_fasta

REFERENCE = random_bases(900)
# Two amplicons, at 100 to 500 and 400 to 800. Each one's inner primer lies in the other's insert.
SCHEME = [(100, 125, "1_LEFT", "+"), (475, 500, "1_RIGHT", "-"), (400, 425, "2_LEFT", "+"), (775, 800, "2_RIGHT", "-")]
BED = "".join(f"chr1\t{start}\t{end}\tvirus_{name}\t{name[0]}\t{sign}\tACGT\n" for start, end, name, sign in SCHEME)


def piece(variants, start, end, platform, seed):
    return make_reads("chr1", "N" * start + REFERENCE[start:end], variants, platform, 40, seed, amplicon=True)


def sample(folder, reads):
    (folder / "primers.bed").write_text(BED)
    contigs = {"chr1": REFERENCE}
    return write_bam(folder / "reads.bam", contigs, reads), write_fasta(folder / "ref.fa", contigs)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_variants_under_a_primer_come_from_the_other_amplicon_alone(tmp_path, monkeypatch, platform):
    monkeypatch.setitem(PLATFORMS, platform, (4000, 0, *PLATFORMS[platform][2:]))
    variants = [snp(REFERENCE, at, (0, 1)) for at in (126, 412, 450, 775)] + [deletion(REFERENCE, 485, 3, (0, 1))]
    reads = []
    for start, end in ((100, 500), (400, 800)):
        # An oligo has its own bases whatever the sample has, and they need not be the reference's.
        own = [v for v in variants if start + 25 < v.position <= end - 25] + [snp(REFERENCE, start + 5, (0, 1))]
        reads += piece(own, start, end, platform, start)
    options = [*sample(tmp_path, reads), "--platform", platform]
    assert genotypes(call(*options)) != expected(variants)
    records = call(*options, "--primers", tmp_path / "primers.bed")
    assert genotypes(records) == expected(variants)
    assert [sample_fields(record)["AD"] for record in records] == ["0,40", "0,40", "0,80", "0,40", "0,40"]


def test_a_mate_that_happens_to_end_in_another_amplicons_primer_keeps_its_bases(tmp_path):
    variants = [snp(REFERENCE, 415, (0, 1))]
    mates = [(99, 100, 195, 400), (147, 405, 500, -400)]
    reads = [
        [read[0], flag, *read[2:8], length, *read[9:]]
        for flag, start, end, length in mates
        for read in piece(variants, start, end, "illumina", 0)
    ]
    records = call(*sample(tmp_path, reads), "--platform", "illumina", "--primers", tmp_path / "primers.bed")
    assert genotypes(records) == expected(variants)


@pytest.mark.parametrize(
    ("start", "kept"), [(70, 70), (90, 135), (100, 125), (104, 125), (110, 135), (130, 135), (135, 135), (136, 136)]
)
def test_a_read_may_start_near_its_primer_or_in_an_alternative_one(tmp_path, start, kept):
    reference, _, alignments = random_sample(tmp_path, 0, size=300)
    write_bam(alignments.path, {"chr1": reference}, [["r", 0, "chr1", start + 1, 60, "99M", "*", 0, 0, "A" * 99, "*"]])
    primers = Primers({("chr1", 1): np.array([[100, 125], [110, 135]])})
    (batch,) = span_reads(replace(alignments, primers=primers), reference, 50)[0]
    assert (batch.starts + 50).tolist() == [kept]


@pytest.mark.parametrize("seed", range(20))
def test_cutting_matches_dropping_steps_one_by_one(tmp_path, seed):
    reference, reads, alignments = random_sample(tmp_path, seed)
    low, high = sorted(random.Random(seed).sample(range(150), 2), reverse=seed == 4)
    primers = Primers({("chr1", 1): np.array([[0, low]]), ("chr1", -1): np.array([[-150, -high]])})
    (batch,) = span_reads(replace(alignments, primers=primers), reference, once_per_molecule=False)[0]
    for number, read in enumerate(reads):
        left = steps(read)
        start, end = read[3] - 1, left[-1][1] + (left[-1][0] in "MDN")
        while left and start <= low and (left[0][0] != "M" or left[0][1] < low):
            left.pop(0)
        while left and end >= high and (left[-1][0] != "M" or left[-1][1] >= high):
            left.pop()
        kinds = "".join("MIDNS"[operation & 7] * (operation >> 3) for operation in row(batch.cigars, number))
        assert kinds == "".join(step[0] for step in left)
        assert decode(row(batch.bases, number)) == "".join(read[9][step[2]] for step in left if step[0] in "MIS")
        assert batch.ends[number] - batch.starts[number] == sum(kind in "MDN" for kind in kinds)
        assert not left or batch.starts[number] == left[0][1]
    assert len(batch.qualities) == len(batch.bases.values)


SAVED = {
    "spreadsheet": "\ufeffchrom,start,end,name,pool,strand\r\n"
    + BED.replace("\t", ",").replace("\n", "\r\n")
    + ",,,\r\n",
    "quoted": "".join('"' + '";"'.join(line.split("\t")) + '"\n' for line in BED.splitlines()),
    "titled": "# artic-bed-version v3.0\ntrack name=primers\n\n" + BED.replace("\t", "  "),
    "no strand": "".join(f"chr1\t{s}\t{e}\tnCoV-2019_{name}_alt0\tnCoV-2019_1\n" for s, e, name, _ in SCHEME),
    "no side in the name": "".join(f"chr1\t{s}\t{e}\tp-{s}\t60\t{sign}\n" for s, e, _, sign in SCHEME),
    "lower case and one strand": BED.lower().replace("\t-", "\t+"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_scheme_as_people_save_it_gives_the_same_primers(tmp_path, saved):
    (tmp_path / "a.bed.gz").write_bytes(gzip.compress(SAVED[saved].encode()))
    spans = {key: value.tolist() for key, value in read_primers(tmp_path / "a.bed.gz").spans.items()}
    assert spans == {("chr1", 1): [[100, 125], [400, 425]], ("chr1", -1): [[-800, -775], [-500, -475]]}


def test_primers_without_a_side_are_on_both(tmp_path):
    (tmp_path / "a.bed").write_text("chr1\t100\t125\n")
    assert set(read_primers(tmp_path / "a.bed").spans) == {("chr1", 1), ("chr1", -1)}


def test_a_bed_of_amplicons_is_refused(tmp_path):
    files = sample(tmp_path, piece([], 100, 500, "ont", 0))
    (tmp_path / "a.bed").write_text("chr1\t100\t500\t1\n")
    assert "a.bed: chr1:101-500 has 400 bases" in refusal(*files, "--primers", tmp_path / "a.bed")
