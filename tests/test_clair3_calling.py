"""The encoders and the decoder of the paper's networks, on reads and heads made here."""

import pickle
from itertools import groupby
from typing import NamedTuple
from unittest.mock import Mock

import numpy as np
import pytest

from delune.genome.sequence import encode
from delune.models import clair3_full_alignment, clair3_pileup, clair3_site_rows
from delune.models.alignment_rows import draw_rows
from delune.models.clair3_alleles import AlleleList, pileup_alleles
from delune.models.clair3_decoder import HEAD_SIZES, LABEL_PAIRS, decode_sites
from delune.models.clair3_full_alignment import Clair3FullAlignment, alignment_tensors
from delune.models.clair3_pileup import Clair3Pileup, scale_deep_sites
from delune.models.pileup_tensor import pileup_tensors
from delune.models.seam import Haplotags, Pileup
from delune.ragged import from_strings
from delune.reads.counts import count_reads
from delune.variants.sites import called_genotype
from random_reads import batch_from

CODES = {"A": 100, "C": 25, "G": 75, "T": 50, "N": 100}
LENGTH = 120


class Read(NamedTuple):
    start: int
    begin: int
    reverse: int
    mapping_quality: int
    molecule: int
    steps: str  # the CIGAR, with a letter for each base
    bases: str
    qualities: str


def random_read(rng, reference, molecule):
    start = position = int(rng.integers(-30, LENGTH))
    kinds = rng.choice(list("MIDN"), rng.integers(1, 14), p=[0.5, 0.23, 0.23, 0.04]).tolist()
    steps = "S" * rng.integers(3) + "".join(kind * rng.integers(1, 14 if kind == "M" else 5) for kind in kinds) + "M"
    steps += "I" * rng.integers(2) + "S" * rng.integers(3)
    bases = ""
    for step in steps:
        if step in "MIS":
            copied = step == "M" and 0 <= position < LENGTH and rng.random() < 0.8
            bases += str(rng.choice([reference[position], "="] if copied else list("ACGTN")))
        position += step in "MDN"
    qualities = "".join(map(chr, rng.integers(33, 90, len(bases)))) if rng.random() < 0.9 else " " * len(bases)
    begin = start + int(rng.integers(30)) * (rng.random() < 0.2)
    return Read(start, begin, int(rng.integers(2)), int(rng.integers(255)), molecule, steps, bases, qualities)


def random_sample(seed, count):
    rng = np.random.default_rng(seed)
    reference = "".join(rng.choice(list("ACGTN"), LENGTH, p=[0.24] * 4 + [0.04]))
    reads = [random_read(rng, reference, molecule) for molecule in rng.permutation(count).tolist()]
    positions = [at for at in range(LENGTH) if reference[at] != "N" and (at in (0, LENGTH - 1) or rng.random() < 0.3)]
    return reference, sorted(reads, key=lambda read: read.start), positions


def batch_of(reads):
    def column(name, dtype):
        return np.array([getattr(read, name) for read in reads], dtype)

    texts = ["".join(f"{len(list(run))}{step}" for step, run in groupby(read.steps)) for read in reads]
    return batch_from(
        texts,
        starts=column("start", np.int64),
        begins=column("begin", np.int64),
        reverse=column("reverse", np.uint8),
        mapping_qualities=column("mapping_quality", np.uint8),
        molecules=column("molecule", np.int64),
        bases=from_strings([read.bases for read in reads]),
        qualities=from_strings([read.qualities for read in reads]).values,
    )


def pileup_of(reference, positions, *batches):
    batches = [batch_of(reads) for reads in batches]
    return Pileup(batches, count_reads(batches, encode(reference)), np.array(positions, np.int64))


def gather(pileup, rows):
    everything = np.ones(len(pileup.candidates), bool)
    return Clair3FullAlignment(None, rows).gather(pileup, everything, everything)


def columns_of(read, reference):
    """By reference position: the kind of step, the base and its quality, and the indels anchored there."""
    columns, position, offset = {}, read.start, 0
    for kind, run in groupby(read.steps):
        length, anchor = len(list(run)), columns.get(position - 1)
        if kind == "I" and anchor and anchor["kind"] in "MD":
            anchor["inserted"] = read.bases[offset : offset + length]
        if kind == "D" and anchor and anchor["kind"] == "M":
            anchor["deleted"] = length
        for _ in range(length):
            if kind in "MDN":
                columns[position] = {"kind": kind, "inserted": "", "deleted": 0}
            if kind == "M" and 0 <= position < LENGTH:
                base, quality = read.bases[offset].replace("=", reference[position]), read.qualities[offset]
                columns[position] |= {"base": base, "quality": 40 if quality == " " else ord(quality) - 33}
            position, offset = position + (kind in "MDN"), offset + (kind in "MIS")
    return {position: column for position, column in columns.items() if position >= read.begin}


def naive_support(centre, centres, own):
    if not centre or centre["kind"] != "M":
        return 0
    for indel in ("inserted", "deleted"):
        if centre[indel]:
            return sum(other[indel] == centre[indel] for other in centres)
    base = centre["base"].replace("N", "A")
    return 0 if base == own else sum(other.get("base", "").replace("N", "A") == base for other in centres)


def naive_tensor(reference, reads, site, haplotypes, rows):
    window = range(site - 16, site + 17)
    over = [(read, columns) for read, columns in reads if any(position in columns for position in window)]
    centres = [columns[site] for _, columns in over if site in columns and columns[site]["kind"] != "N"]
    lowest = sorted(read.molecule for read, _ in over)[:rows]
    haplotypes = {read.molecule: haplotypes[read.molecule] * (read.mapping_quality >= 20) for read, _ in over}
    over = sorted((pair for pair in over if pair[0].molecule in lowest), key=lambda pair: haplotypes[pair[0].molecule])
    tensor = np.zeros((rows, 33, 8), np.int8)
    for row, (read, columns) in enumerate(over, (rows - len(over)) // 2):
        support = naive_support(columns.get(site), centres, reference[site])
        for at, position in enumerate(window):
            column = columns.get(position, {})
            if "base" not in column:
                continue
            mismatch = CODES[column["base"]] * (column["base"] != reference[position])
            tensor[row, at, [0, 1, 2, 3, 4, 5, 7]] = [
                CODES[reference[position]],
                -50 if column["inserted"] else -100 if column["deleted"] else mismatch,
                50 if read.reverse else 100,
                min(100, 100 * read.mapping_quality // 60),
                min(100, 100 * column["quality"] // 40),
                support and 100 * support // len(centres),
                [60, 30, 90][haplotypes[read.molecule]],
            ]
            for place, base in zip(range(at, 33), column["inserted"] if at < 32 else ""):
                tensor[row, place, 6] = CODES[base]
    return tensor


@pytest.mark.parametrize("count", [0, 1, 2, 5, 10, 20, 30, 40, 60, 90])
def test_full_alignment_tensor_matches_drawing_cell_by_cell(count, monkeypatch):
    monkeypatch.setattr(clair3_site_rows, "DRAWN_ROWS", 40)
    reference, reads, positions = random_sample(count, count)
    haplotypes = np.random.default_rng(count).integers(3, size=count)
    tagged = np.flatnonzero(haplotypes)
    haplotags = Haplotags(tagged, np.zeros_like(tagged), np.where(haplotypes[tagged] == 1, 4.0, -4.0))
    pileup = pileup_of(reference, positions, reads[: count // 3], reads[count // 3 :], [])
    tensors = alignment_tensors(pickle.loads(pickle.dumps(gather(pileup, 15))), haplotags, 15)
    columns = [(read, columns_of(read, reference)) for read in reads]
    np.testing.assert_array_equal(tensors, [naive_tensor(reference, columns, at, haplotypes, 15) for at in positions])


def test_allele_lists_and_kept_reads_do_not_depend_on_the_order_of_reads():
    reference, reads, positions = random_sample(0, 300)

    def summary(reads):
        pileup = pileup_of(reference, positions, reads[:100], reads[100:])
        first = [pileup_alleles(pileup.counts, position) for position in positions]
        # Unlike ==, repr shows the order of each dict.
        return repr([first, [(site.alleles, sorted(site.molecules)) for site in gather(pileup, 15)]])

    assert summary(reads) == summary(reads[::-1])


def random_heads(sites, heads, seed=0):
    rng = np.random.default_rng(seed)
    return np.hstack([rng.dirichlet([0.1] * size, sites) for size in HEAD_SIZES[:heads]]).astype(np.float32)


def stand_in(heads, sizes):
    """A predictor whose heads are a function of each site's tensor. It notes the size of each batch."""

    def predict(inputs):
        (tensors,) = inputs.values()
        assert tensors.dtype == np.float32
        sizes.append(len(tensors))
        return np.vstack([random_heads(1, heads, int(np.abs(tensor).sum())) for tensor in tensors])

    return predict


def test_calls_do_not_depend_on_the_batch_size(monkeypatch):
    reference, reads, positions = random_sample(1, 90)
    pileup, results = pileup_of(reference, positions, reads), []
    for size in (7, 1000):
        monkeypatch.setattr(clair3_pileup, "BATCH_SITES", size)
        monkeypatch.setattr(clair3_full_alignment, "BATCH_SITES", size)
        sizes = []
        first = Clair3Pileup(stand_in(2, sizes)).call(pileup)
        second = Clair3FullAlignment(stand_in(4, sizes)).call(gather(pileup, 89), Haplotags.none())
        assert max(sizes) == min(size, len(positions))
        assert first.variants and second.variants
        for site in [*first.variants.values(), *second.variants]:
            assert reference[site.start :].startswith(site.alleles[0])
        results.append((first.confidence.tolist(), first.variants, second.spans.tolist(), second.variants))
    assert results[0] == results[1]


def test_only_routed_sites_are_called_again():
    reference, reads, positions = random_sample(2, 40)
    network, routed = Clair3FullAlignment(stand_in(4, [])), np.arange(len(positions)) % 3 == 0
    calls = network.call(network.gather(pileup_of(reference, positions, reads), routed, ~routed), Haplotags.none())
    assert calls.spans.tolist() == [[position, position + 1] for position in positions[::3]]


def test_an_empty_window_runs_the_kernels_with_the_usual_types_but_no_network(monkeypatch):
    kernels = Mock(wraps=draw_rows), Mock(wraps=pileup_tensors)
    monkeypatch.setattr(clair3_site_rows, "draw_rows", kernels[0])
    monkeypatch.setattr(clair3_pileup, "pileup_tensors", kernels[1])
    empty = pileup_of("ACGT", [], [])
    first = Clair3Pileup(None).call(empty)
    second = Clair3FullAlignment(None).call(gather(empty, 89), Haplotags.none())
    assert (first.confidence.shape, first.variants, second.spans.shape, second.variants) == ((0,), {}, (0, 2), [])
    assert [kernel.call_count for kernel in kernels] == [1, 1]
    reference, reads, positions = random_sample(3, 20)
    gather(pileup_of(reference, positions, reads), 89)
    assert len(draw_rows.signatures) == 1


def test_only_sites_deeper_than_216_are_scaled_and_towards_zero():
    tensors = np.array([[[-217, 5]], [[-217, 5]]], np.int32)
    assert scale_deep_sites(tensors, np.array([216, 288])).tolist() == [[[-217, 5]], [[-108, 2]]]


def decode_one(listed, heads):
    return decode_sites(heads[None], encode(listed.base), np.array([0]), lambda _: listed)[1].get(0)


def sure_of(pair, zygosity):
    heads = np.full(24, 0.001, np.float32)
    heads[[LABEL_PAIRS.index(pair), 21 + ["ref", "hom", "het"].index(zygosity)]] = 0.98
    return heads


def test_plain_reference_sites_need_no_allele_list():
    heads = np.stack([sure_of((base, base), "ref") for base in "ACGT"])
    qualities, variants = decode_sites(heads, encode("ACGT"), np.arange(4), alleles_of=None)
    assert (qualities.tolist(), variants) == ([23.85] * 4, {})


def test_an_insertion_of_50_bases_is_called():
    site = decode_one(AlleleList("A", 20, 0, {}, {"C" * 50: 20}, {}), sure_of(("Ins", "Ins"), "hom"))
    assert (site.alleles, called_genotype(site)) == (["A", "A" + "C" * 50], (1, 1))


@pytest.mark.parametrize(
    ("substitutions", "alleles", "support", "genotype"),
    [
        ({"C": 3, "G": 7}, ["ATT", "A", "CTT"], [1, 9, 3], (1, 2)),
        ({"G": 7}, ["ATT", "A", "GTT"], [1, 9, 7], (1, 2)),
        ({}, ["ATT", "A"], [1, 9], (0, 1)),
    ],
)
def test_the_base_beside_a_deletion_is_one_that_reads_show(substitutions, alleles, support, genotype):
    site = decode_one(AlleleList("A", 20, 1, substitutions, {}, {"TT": 9}), sure_of(("C", "Del"), "het"))
    assert (site.alleles, site.support, called_genotype(site)) == (alleles, support, genotype)


@pytest.mark.parametrize("heads", [2, 4])
def test_the_most_probable_genotype_holds_every_alt_allele(heads):
    listed = AlleleList("G", 40, 5, {"A": 4, "T": 9}, {"C": 3, "CC": 3, "TA": 8}, {"A": 2, "ACG": 6})
    sites = [site for row in random_heads(300, heads) if (site := decode_one(listed, row))]
    assert {called_genotype(site) for site in sites} == {(0, 1), (1, 1), (1, 2)}
    for site in sites:
        assert {0, *called_genotype(site)} == set(range(len(set(site.alleles))))
        assert sum(site.probabilities) == pytest.approx(1)
