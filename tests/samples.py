"""Small made-up samples with known variants. Reads get their CIGARs directly, so no aligner is needed.

Run as a script, it writes the sample that `-profile test` calls.
"""

import random
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pysam

DATA = Path(__file__).parent / "data"
# Read length, error rate, good quality, @RG PL.
PLATFORMS = {
    "ont": (4000, 0.012, 28, "ONT"),
    "hifi": (4000, 0.002, 40, "PACBIO"),
    "illumina": (150, 0.002, 37, "ILLUMINA"),
}


class Variant(NamedTuple):
    position: int  # 1-based, as in VCF
    ref: str
    alt: str
    haplotypes: tuple = (0,)


def random_bases(length, seed=0):
    """No base follows itself, so that indels have little room to slide."""
    rng, bases = random.Random(seed), ["A"]
    while len(bases) < length:
        bases.append(rng.choice([base for base in "ACGT" if base != bases[-1]]))
    return "".join(bases)


def snp(reference, position, haplotypes=(0,), step=2):
    ref = reference[position - 1]
    return Variant(position, ref, "ACGT"[("ACGT".index(ref) + step) % 4], haplotypes)


def deletion(reference, position, length, haplotypes=(0,)):
    while reference[position - 1] == reference[position - 1 + length]:
        position -= 1
    return Variant(position, reference[position - 1 : position + length], reference[position - 1], haplotypes)


def insertion(reference, position, bases, haplotypes=(0,)):
    while reference[position - 1] == bases[-1]:
        position, bases = position - 1, bases[-1] + bases[:-1]
    return Variant(position, reference[position - 1], reference[position - 1] + bases, haplotypes)


def make_read(reference, variants, start, end, rng, error_rate, quality):
    """The start, CIGAR, bases and qualities of a read over one haplotype's variants."""
    at = {variant.position - 1: variant for variant in variants}
    steps, deleted_until = [], 0  # (operation, base, quality)
    for position in range(start, end):
        if position < deleted_until:
            steps.append(("D", "", 0))
            continue
        variant = at.get(position)
        bases = variant.alt if variant else reference[position]
        deleted_until = position + len(variant.ref) if variant else 0
        own = [("I" if index else "M", base, quality) for index, base in enumerate(bases)]
        if not variant and rng.random() < error_rate:
            wrong = rng.choice([base for base in "ACGT" if base != bases])
            errors = [[("M", wrong, 7)], [("D", "", 0)], [*own, ("I", wrong, 7)]]
            own = rng.choices(errors, [1, 0.01, 0.01] if end - start <= 150 else [2, 1, 1])[0]
        steps += own
    while steps and steps[-1][0] != "M":
        steps.pop()
    while steps and steps[0][0] != "M":
        start += steps.pop(0)[0] == "D"
    cigar = "".join(f"{len(list(run))}{kind}" for kind, run in groupby(step[0] for step in steps))
    return start, cigar, "".join(step[1] for step in steps), "".join(chr(33 + step[2]) for step in steps if step[1])


def make_reads(contig, reference, variants, platform="ont", depth=30, seed=0, amplicon=False):
    """SAM fields. Only what follows any leading run of N is covered."""
    rng, (length, error_rate, quality, _) = random.Random(seed), PLATFORMS[platform]
    first = len(reference) - len(reference.lstrip("N"))
    count = depth if amplicon else depth * (len(reference) - first + length) // length
    reads = []
    for number in range(count):
        start = first - length + (number * (len(reference) - first + length)) // count + rng.randrange(5)
        span = (first, len(reference)) if amplicon else (max(first, start), min(len(reference), start + length))
        if span[1] - span[0] >= 30:
            own = [variant for variant in variants if number % 2 in variant.haplotypes]
            start, cigar, bases, qualities = make_read(reference, own, *span, rng, error_rate, quality)
            reads.append(
                [f"r{seed}_{number}", 16 * (number // 2 % 2), contig, start + 1, 60, cigar, "*", 0, 0, bases, qualities]
            )
    return reads


def write_fasta(path, contigs):
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()))
    pysam.faidx(str(path))
    return path


def write_bam(path, contigs, reads, groups=({"ID": "1", "SM": "sample", "PL": "ONT"},), sort=True):
    names = list(contigs)
    header = {"HD": {"VN": "1.6", "SO": "coordinate" if sort else "unsorted"}}
    header |= {"SQ": [{"SN": name, "LN": len(bases)} for name, bases in contigs.items()]}
    with pysam.AlignmentFile(str(path), "wb", header=header | ({"RG": list(groups)} if groups else {})) as bam:
        for fields in sorted(reads, key=lambda read: (names.index(read[2]), read[3])) if sort else reads:
            bam.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), bam.header))
    if sort:
        pysam.index(*(["-c"] if max(map(len, contigs.values())) >= 2**29 else []), str(path))
    return path


def write_sample(folder, reference, variants, platform="ont", **settings):
    """One contig, `chr1`. Returns the BAM and the FASTA."""
    contigs = {"chr1": reference}
    reads = make_reads("chr1", reference, variants, platform, **settings)
    group = {"ID": "1", "SM": "sample", "PL": PLATFORMS[platform][3]}
    return write_bam(folder / "reads.bam", contigs, reads, [group]), write_fasta(folder / "ref.fa", contigs)


def spread_variants(reference, seed):
    rng, variants = random.Random(seed), []
    for position in range(len(reference) - len(reference.lstrip("N")) + 200, len(reference) - 200, 400):
        position, haplotypes = position + rng.randrange(200), rng.choice([(0,), (1,), (0, 1)])
        kinds = [
            snp(reference, position, haplotypes),
            deletion(reference, position, rng.randint(1, 12), haplotypes),
            insertion(reference, position, "".join(rng.choices("ACGT", k=rng.randint(1, 12))), haplotypes),
        ]
        variants.append(rng.choices(kinds, [6, 1, 1])[0])
    return variants


def write_test_profile(folder):
    """The reads of chr1 lie across the edge of its first window, at 500,000."""
    contigs = {"chr1": "N" * 490_000 + random_bases(20_000, 1), "chr2": random_bases(12_000, 2)}
    contigs |= {"plasmid": random_bases(5_000, 3), "unread": random_bases(1_000, 4)}
    reads, lines, confident = [], [], []
    for seed, (name, bases) in enumerate(list(contigs.items())[:3]):
        variants = spread_variants(bases, seed)
        reads += make_reads(name, bases, variants, depth=24, seed=seed)
        lines += [f"{name}\t{v[0]}\t.\t{v.ref}\t{v.alt}\t50\tPASS\t.\tGT\t{len(v[3]) - 1}/1\n" for v in variants]
        confident.append(f"{name}\t{bases.count('N')}\t{len(bases)}\n")
    write_bam(folder / "reads.bam", contigs, reads, [{"ID": "1", "SM": "simulated", "PL": "ONT"}])
    with pysam.BGZFile(str(folder / "ref.fa.gz"), "wb") as fasta:
        fasta.write("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()).encode())
    pysam.faidx(str(folder / "ref.fa.gz"))
    header = ["##fileformat=VCFv4.2\n", *(f"##contig=<ID={name},length={len(b)}>\n" for name, b in contigs.items())]
    header += ['##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n']
    header += ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tsimulated\n"]
    (folder / "truth.vcf").write_text("".join(header + lines))
    (folder / "confident.bed").write_text("".join(confident))


if __name__ == "__main__":
    write_test_profile(DATA)
