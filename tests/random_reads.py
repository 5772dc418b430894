"""Random legal alignments, and the plainest way to read one."""

import random
import re

import numpy as np

from delune.genome.sequence import encode
from delune.genome.windows import Window
from delune.ragged import from_lengths
from delune.reads.alignments import Alignments, ReadFilter, SpanReads
from delune.reads.batch import Reads
from delune.reads.cigars import parse_cigars
from samples import write_bam, write_fasta


def random_read(rng, reference, name, qualities):
    """SAM fields. Every operation can appear, next to any other and at either end."""
    start = position = rng.randrange(len(reference) - 1)
    cigar, bases = [], ""
    for kind in [
        *rng.choices("MMMM=XIDNP", k=rng.randrange(3)),
        "M",
        *rng.choices("MMMMMM=XIIDDNP", k=rng.randrange(9)),
    ]:
        length = rng.randint(1, 40 if kind == "M" else 3)
        if kind in "M=XDN":
            length = min(length, len(reference) - position - (kind != "M" or not bases))
        if length <= 0:
            continue
        if kind in "M=X":
            bases += "".join(
                rng.choice("ACGTN") if rng.random() < 0.1 else base for base in reference[position : position + length]
            )
        bases += "".join(rng.choices("AC", k=length)) if kind == "I" else ""
        position += length if kind in "M=XDN" else 0
        cigar.append(f"{length}{kind}")
    if not re.search("[M=X]", "".join(cigar)):
        return random_read(rng, reference, name, qualities)
    head, tail = ("".join(rng.choices("ACGT", k=rng.choice([0, 0, 5]))) for _ in range(2))
    cigar = rng.choice(["", "3H"]) + f"{len(head)}S" * bool(head) + "".join(cigar) + f"{len(tail)}S" * bool(tail)
    bases = head + bases + tail
    qualities = "*" if rng.random() < 0.1 < len(qualities) - 1 else "".join(rng.choices(qualities, k=len(bases)))
    return [name, rng.choice([0, 16]), "chr1", start + 1, 60, cigar, "*", 0, 0, bases, qualities]


def random_sample(folder, seed, size=150, names=10**6, qualities="#+5?I"):
    """The reference, its reads in BAM order, and their files."""
    rng = random.Random(seed)
    reference = "".join(rng.choices("AAACGT", k=size))
    reads = [
        random_read(rng, reference, f"r{rng.randrange(names)}", qualities)
        for _ in range(rng.choice([0, 1, 40, 40, 80]))
    ]
    reads.sort(key=lambda read: read[3])
    bam, fasta = (
        write_bam(folder / "reads.bam", {"chr1": reference}, reads),
        write_fasta(folder / "ref.fa", {"chr1": reference}),
    )
    return reference, reads, Alignments(bam, folder / "reads.bam.bai", fasta)


def span_reads(alignments, reference, start=0, end=None, **filters):
    """The reads over a span, and its bases."""
    span = Window("chr1", start, end or len(reference))
    return SpanReads(alignments, span, ReadFilter(**filters)), encode(reference[span.start : span.end])


def batch_from(cigars, dwell=(), **columns):
    """`Reads` without a file, from CIGAR strings and the columns that do not follow from them."""
    rows = [[int(n) << 4 | "MIDNSHP=X".index(kind) for n, kind in re.findall(r"(\d+)(\D)", text)] for text in cigars]
    codes = np.array([code for row in rows for code in row], np.uint32)
    operations, lengths, clips = parse_cigars(from_lengths(codes, np.array(list(map(len, rows)), np.int64)))
    flags, nothing = 16 * columns["reverse"].astype(np.uint16), np.empty((0, 2), np.int64)
    return Reads(
        ends=columns["starts"] + lengths,
        cigars=operations,
        flags=flags,
        clips=clips,
        poorly_mapped=nothing,
        dwell=np.array(dwell, np.uint8),
        **columns,
    )


def steps(read):
    """(kind, position, offset) for each base of each operation, where `position` is the next one on the reference."""
    position, offset, result = read[3] - 1, 0, []
    for length, kind in re.findall(r"(\d+)([MIDNS=X])", read[5]):
        for _ in range(int(length)):
            result.append(("M" if kind in "=X" else kind, position, offset))
            position, offset = position + (kind in "M=XDN"), offset + (kind in "M=XIS")
    return result
