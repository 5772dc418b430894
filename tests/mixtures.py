"""Amplicons whose reads carry variants in chosen numbers."""

from samples import PLATFORMS, make_reads, write_bam, write_fasta


def write_contigs(folder, contigs, reads, platform="ont", sample="sample"):
    """Returns the BAM and the FASTA."""
    folder.mkdir(exist_ok=True)
    group = {"ID": "1", "SM": sample, "PL": PLATFORMS[platform][3]}
    return write_bam(folder / "reads.bam", contigs, reads, [group]), write_fasta(folder / "ref.fa", contigs)


def write_mixture(folder, reference, parts, platform="ont"):
    """`parts` are pairs of a number of reads and the variants that they all carry."""
    reads = []
    for seed, (count, variants) in enumerate(parts):
        carried = [variant._replace(haplotypes=(0, 1)) for variant in variants]
        reads += make_reads("chr1", reference, carried, platform, count, seed, amplicon=True)
    return write_contigs(folder, {"chr1": reference}, reads, platform)
