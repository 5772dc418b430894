"""Running `delune call` in the test's own process, and what must hold of any output."""

import gzip
import re
from itertools import pairwise

import pysam
import pysam.bcftools

from delune.cli.main import main


def call(bam, ref, *options, output=None):
    """The VCF's records, each split into its fields."""
    output = output or bam.parent / "out" / "calls.vcf.gz"
    main(["call", "--bam", str(bam), "--ref", str(ref), "--output", str(output), "--threads", "1", *map(str, options)])
    return records_of(output)


def records_of(path):
    with pysam.VariantFile(str(path)) as vcf:
        assert vcf.index is not None
        return [str(record).rstrip("\n").split("\t") for record in vcf]


def header_of(path):
    with gzip.open(path, "rt") as lines:
        return [line.rstrip("\n") for line in lines if line[0] == "#"]


def written(folder, suffix):
    """Another output of a `call` on reads in `folder`."""
    return folder / "out" / f"calls{suffix}"


def gvcf(folder):
    return records_of(written(folder, ".g.vcf.gz"))


def genotypes(records):
    return [
        (int(record[1]), record[3], record[4], record[9].split(":")[0]) for record in records if record[6] == "PASS"
    ]


def expected(variants):
    return sorted((*variant[:3], f"{len(variant.haplotypes) - 1}/1") for variant in variants)


def sample_fields(record):
    return dict(zip(record[8].split(":"), record[9].split(":")))


def span(record):
    """0-based and half-open."""
    start = int(record[1]) - 1
    return start, int(record[7][4:]) if record[7].startswith("END=") else start + len(record[3])


def record_over(records, position):
    (record,) = [record for record in records if span(record)[0] < position <= span(record)[1]]
    return record


def check_fields(record):
    """GT, GQ, PL, AD, AF and DP agree, and have the lengths that the alleles ask for."""
    fields, alleles = sample_fields(record), [record[3], *record[4].split(",")]
    assert all(re.fullmatch("[ACGTN]+|<NON_REF>", allele) for allele in alleles) and len(set(alleles)) == len(alleles)
    called = sorted(int(allele.replace(".", "0")) for allele in re.split("[/|]", fields["GT"]))
    index = called[0] + (called[-1] * (called[-1] + 1) // 2 if len(called) == 2 else 0)
    scaled = list(map(int, fields["PL"].split(",")))
    assert len(scaled) == (len(alleles) * (len(alleles) + 1) // 2 if len(called) == 2 else len(alleles))
    assert scaled[index] == min(scaled) == 0
    assert int(fields["GQ"]) <= sorted(scaled)[1] + 3
    if "AD" in fields:
        reads, depth = list(map(int, fields["AD"].split(","))), int(fields["DP"])
        assert len(reads) == len(alleles) and min(reads) >= 0 and sum(reads) <= depth
        assert all(abs(float(af) - n / depth) < 1e-3 for af, n in zip(fields["AF"].split(","), reads[1:], strict=True))
    else:
        assert int(fields["MIN_DP"]) <= int(fields["DP"]) and ("." in fields["GT"]) == (fields["GQ"] == "0")


def check_output(path, fasta):
    """The records agree with themselves, share no base, and are as `bcftools norm` would have them."""
    records = records_of(path)
    for record in records:
        check_fields(record)
    assert all(span(one)[1] <= span(other)[0] for one, other in pairwise(records) if one[0] == other[0])
    normalised = pysam.bcftools.norm("--check-ref", "e", "-f", str(fasta), str(path))
    assert [line.split("\t") for line in normalised.splitlines() if line[0] != "#"] == records
    return records


def covered(records):
    """For each contig, in the file's order, the stretches that its records cover without a gap."""
    stretches = {}
    for record in records:
        own, (start, end) = stretches.setdefault(record[0], []), span(record)
        if own and own[-1][1] == start:
            start = own.pop()[0]
        own.append((start, end))
    return list(stretches.items())


def consensus(path, fasta, *options):
    """Each contig's sequence."""
    text = pysam.bcftools.consensus("-f", str(fasta), *map(str, options), str(path))
    return ["".join(entry.split("\n")[1:]) for entry in text.split(">")[1:]]


def with_variants(reference, variants, haplotype=0):
    for variant in sorted(variants, reverse=True):
        if haplotype in variant.haplotypes:
            start = variant.position - 1
            reference = reference[:start] + variant.alt + reference[start + len(variant.ref) :]
    return reference
