"""Running `delune call` in the test's own process."""

import pysam

from delune.cli.main import main


def call(bam, ref, *options, output=None):
    """The VCF's records, each split into its fields."""
    output = output or bam.parent / "out" / "calls.vcf.gz"
    main(["call", "--bam", str(bam), "--ref", str(ref), "--output", str(output), "--threads", "1", *map(str, options)])
    with pysam.VariantFile(str(output)) as vcf:
        assert vcf.index is not None
        return [str(record).rstrip("\n").split("\t") for record in vcf]


def genotypes(records):
    return [(int(record[1]), record[3], record[4], record[9][:3]) for record in records if record[6] == "PASS"]


def expected(variants):
    return sorted((*variant[:3], f"{len(variant.haplotypes) - 1}/1") for variant in variants)


def sample_fields(record):
    return dict(zip(record[8].split(":"), record[9].split(":")))
