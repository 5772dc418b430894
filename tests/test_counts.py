"""The pileup kernels against counting base by base."""

from collections import Counter
from itertools import groupby

import numpy as np
import pytest

from delune.genome.sequence import decode
from delune.ragged import Ragged, row
from delune.reads import alignments as reader
from delune.reads.alignments import Alignments
from delune.reads.alleles import spell_alleles, top_alleles
from delune.reads.batch import bases_at
from delune.reads.counts import ALIGNED, DELETED, DELETIONS, INSERTIONS, count_reads
from random_reads import random_sample, span_reads, steps
from samples import write_bam


def own_steps(reads):
    """Each read with its steps, and the first position that no earlier read of its name has covered."""
    covered = {}
    for read in reads:
        yield read, steps(read), max(read[3] - 1, covered.get(read[0], 0))
        kind, position, _ = steps(read)[-1]
        covered[read[0]] = max(covered.get(read[0], 0), position + (kind in "MDN"))


def naive_counts(reference, reads):
    table, alleles = np.zeros((len(reference), 2, 8), int), Counter()
    for read, all_steps, begin in own_steps(reads):
        strand, previous = read[1] // 16, ""
        for kind, run in groupby(all_steps, key=lambda step: step[0]):
            run = list(run)
            anchor = run[0][1] - 1
            if anchor >= begin and previous + kind in ("MI", "DI", "MD"):
                table[anchor, strand, INSERTIONS if kind == "I" else DELETIONS] += 1
                alleles[anchor, "".join(read[9][step[2]] for step in run) if kind == "I" else -len(run)] += 1
            for _, position, offset in run:
                if kind in "MD" and position >= begin:
                    table[position, strand, ALIGNED if kind == "M" else DELETED] += 1
                    if kind == "M" and read[9][offset] != reference[position]:
                        table[position, strand, "ACGT".index(read[9][offset].replace("N", reference[position]))] += 1
            previous = kind
    return table, alleles


@pytest.mark.parametrize("seed", range(30))
def test_counts_match_counting_base_by_base(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(reader, "BATCH_READS", [3, 1000][seed % 2])
    reference, reads, alignments = random_sample(tmp_path, seed, names=[15, 15, 1000][seed % 3], qualities="5")
    start, end = [(0, 150), (40, 110)][seed // 2 % 2]
    counts = count_reads(*span_reads(alignments, reference, start, end))
    table, indels = naive_counts(reference, reads)
    assert counts.table.tolist() == table[start:end].tolist()

    for position, (first, _) in enumerate(top_alleles(counts, np.arange(end - start - 12)).tolist(), start):
        snps = [table[position, :, base].sum() for base in range(4) if "ACGT"[base] != reference[position]]
        assert first[0] + first[1] == max(snps + [n for (at, _), n in indels.items() if at == position])
        if first[2]:
            original, allele = spell_alleles(counts, position - start, [first])
            assert indels[position, allele[1:] if first[2] > 0 else len(allele) - len(original)] == first[0] + first[1]


@pytest.mark.parametrize("seed", range(10))
def test_bases_at_positions_match_walking_each_read(tmp_path, seed):
    reference, reads, alignments = random_sample(tmp_path, seed, names=15, qualities="5")
    (batch,) = span_reads(alignments, reference)[0]
    rows, sites, offsets = bases_at(batch, np.arange(0, 150, 3))
    naive = [
        (number, position, read[9][offset])
        for number, (read, all_steps, begin) in enumerate(own_steps(reads))
        for kind, position, offset in all_steps
        if kind == "M" and position % 3 == 0 and position >= begin
    ]
    assert list(zip(rows, 3 * sites, decode(batch.bases.values[offsets]))) == naive


@pytest.mark.parametrize("seed", range(10))
def test_an_earlier_mate_takes_the_better_base_of_a_later_one(tmp_path, seed):
    reference, reads, _ = random_sample(tmp_path, seed)
    pairs = [[f"r{number // 2}", *read[1:]] for number, read in enumerate(reads) if read[10] != "*"]
    write_bam(tmp_path / "reads.bam", {"chr1": reference}, pairs)
    (batch,) = span_reads(
        Alignments(tmp_path / "reads.bam", tmp_path / "reads.bam.bai", tmp_path / "ref.fa"), reference
    )[0]
    for number, read in enumerate(pairs):
        bases, mates = list(read[9]), [mate for mate in pairs[number + 1 :] if mate[0] == read[0]]
        later = {at: (mate[10][o], mate[9][o]) for mate in mates for kind, at, o in steps(mate) if kind == "M"}
        for kind, position, offset in steps(read):
            if kind == "M" and position in later and later[position][0] > read[10][offset]:
                bases[offset] = later[position][1]
        assert decode(row(batch.bases, number)) == "".join(bases)


def test_a_smaller_fraction_is_a_subset_of_a_larger_one(tmp_path):
    reference, reads, alignments = random_sample(tmp_path, 4)
    kept = [set(next(iter(span_reads(alignments, reference, fraction=share)[0])).molecules) for share in (0.3, 0.7, 1)]
    assert set() < kept[0] < kept[1] < kept[2]
    assert len(kept[2]) == len({read[0] for read in reads})


def test_clips_flags_and_the_spans_of_poorly_mapped_reads(tmp_path):
    reference, _, alignments = random_sample(tmp_path, 0)
    rows = [(0, 60, "3H2S8M"), (2064, 60, "10M70H"), (0, 4, "4M2D6M"), (2048, 0, "10M"), (256, 0, "10M")]
    reads = [[f"r{n}", f, "chr1", 21 + n, q, c, "*", 0, 0, "A" * 10, "*"] for n, (f, q, c) in enumerate(rows)]
    write_bam(alignments.path, {"chr1": reference}, reads)
    (batch,) = span_reads(alignments, reference, 10)[0]
    assert batch.clips.tolist() == [[5, 0], [0, 70]]
    assert batch.flags.tolist() == [0, 2064]
    assert batch.poorly_mapped.tolist() == [[12, 24]]


@pytest.mark.parametrize("seed", range(10))
def test_batches_that_are_read_again_are_the_same(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(reader, "BATCH_READS", 4)
    monkeypatch.setattr(reader, "KEPT_BYTES", 1000 * seed)
    reference, reads, alignments = random_sample(tmp_path, seed, size=40, names=15)
    for number, read in enumerate(reads):
        read[0], read[4] = "*" if number % 7 == 0 else read[0], 60 * (number % 5 > 0)
    write_bam(alignments.path, {"chr1": reference}, reads)
    batches = span_reads(alignments, reference, 15)[0]
    first, second = ([repr(batch) for batch in batches] + [batches.tally] for _ in range(2))
    assert first == second


@pytest.mark.parametrize("seed", range(6))
def test_decoded_reads_match_pysams(tmp_path, monkeypatch, seed):
    """Most reads are longer than a whole batch, so the buffers must grow."""
    monkeypatch.setattr(reader, "BATCH_BASES", 8)
    reference, reads, alignments = random_sample(tmp_path, seed)
    write_bam(
        alignments.path,
        {"chr1": reference},
        [[*r[:9], r[9].replace("N", "BDHKMRSVWY"[r[3] % 10]), r[10]] for r in reads],
    )
    decoded = [
        (
            batch.starts[at],
            batch.ends[at],
            decode(row(batch.bases, at)),
            decode(row(Ragged(batch.qualities, batch.bases.offsets), at)),
        )
        for batch in span_reads(alignments, reference, once_per_molecule=False)[0]
        for at in range(len(batch.starts))
    ]
    assert decoded == [
        (read.reference_start, read.reference_end, read.query_sequence, read.qual or " " * read.query_length)
        for read in alignments.file.fetch()
    ]
