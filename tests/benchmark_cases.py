"""Small truth sets and call sets, written as text."""

from dataclasses import astuple

from delune.benchmark.comparing import score_vcf
from delune.genome.reference import indexed_reference
from delune.genome.regions import Regions

#        1        10        20        30        40        50        60
BASES = "GCTAGCATGCAAAAAAGTCGATCACACACAGTTGACCTGATCGGATCCTAGCTAGGCATC"
HEADER = """##fileformat=VCFv4.2
##FILTER=<ID=LowQual,Description="Low quality">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##contig=<ID=chr1>
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"""


def write_vcf(path, records, samples=("sample",), contig="chr1"):
    """Each record is `POS REF ALT GT [QUAL [FILTER]]`, with the samples' genotypes separated by commas."""
    lines = [HEADER + "\t".join(samples)]
    for record in records.split(";") if isinstance(records, str) else records:
        if words := record.split():
            position, ref, alt, genotypes, qual, filters = words + ["30", "PASS"][len(words) - 4 :]
            lines.append("\t".join([contig, position, ".", ref, alt, qual, filters, ".", "GT", *genotypes.split(",")]))
    path.write_text("\n".join(lines) + "\n")
    return path


def write_fasta(folder, bases=BASES):
    (folder / "ref.fa").write_text(f">chr1\n{bases}\n")
    (folder / "ref.fa.fai").write_text(f"chr1\t{len(bases)}\t6\t{len(bases)}\t{len(bases) + 1}\n")
    return folder / "ref.fa"


def score(folder, truth, calls, spans=None, bases=BASES):
    """For each type: true positives in the truth, misses, true positives in the calls, and false calls."""
    reference = indexed_reference(write_fasta(folder, bases), folder)
    regions = Regions.of(("chr1", start, end) for start, end in spans or [(0, len(bases))])
    counts = score_vcf(
        write_vcf(folder / "calls.vcf", calls), write_vcf(folder / "truth.vcf", truth), reference, regions
    )
    return {name: astuple(each) for name, each in counts.items()}
