"""`--haplotag`: a whole copy of the reads, with new HP and PS tags."""

import resource
from pathlib import Path

import numpy as np
import pysam
import pytest

from calls import call, sample_fields
from delune.calling.haplotagging import write_haplotagged
from delune.errors import DeluneError
from delune.genome.windows import Window
from delune.ragged import from_strings, hash_rows
from delune.reads.alignments import Alignments
from delune.stages.haplotags import WindowTags
from samples import make_reads, random_bases, snp, write_bam, write_fasta

REFERENCE = random_bases(6000)


def tags_of(contig, start, **molecules):
    hashes = hash_rows(from_strings(list(molecules)))
    order = np.argsort(hashes)
    return WindowTags(Window(contig, start, start + 500_000), hashes[order], *np.array([*molecules.values()])[order].T)


def records(path, fasta):
    with pysam.AlignmentFile(str(path), reference_filename=str(fasta), format_options=[b"decode_md=0"]) as file:
        return [(read.to_string().split("\t")[:11], dict(read.get_tags())) for read in file]


@pytest.mark.parametrize("suffix", [".bam", ".cram"])
def test_every_record_and_other_tag_is_kept_and_stale_tags_go(tmp_path, suffix):
    contigs = {"chr2": REFERENCE, "chr1": "ACGT" * 400_000}
    rows = [  # name, flag, contig, position, and the HP and PS that it should get
        ("a", 0, "chr2", 1, (2, 7)),
        ("b", 0, "chr2", 2, None),
        ("a", 0, "chr1", 1, (1, 100)),
        ("a", 2048, "chr1", 2, (1, 100)),
        ("a", 256, "chr1", 3, None),
        ("a", 4, "chr1", 4, None),
        ("c", 1024, "chr1", 5, None),
        ("b", 0, "chr1", 499_999, (2, 500_100)),
        ("a", 0, "chr1", 1_500_001, None),
        ("a", 4, "*", 0, None),
    ]
    old = ["HP:Z:stale", "MM:Z:C+m,0;", "ML:B:C,200", "PS:i:9", "PC:i:60", "NM:i:3", "MD:Z:4"]
    bam, fasta = tmp_path / f"reads{suffix}", write_fasta(tmp_path / "ref.fa", contigs)
    header = {"SQ": [{"SN": name, "LN": len(bases)} for name, bases in contigs.items()], "PG": [{"ID": "delune"}]}
    settings = {"reference_filename": str(fasta), "format_options": [b"store_md=1", b"store_nm=1"]}
    with pysam.AlignmentFile(str(bam), f"w{suffix[1]}", header=header, **settings) as file:
        for *fields, _ in rows:
            line = [*fields, 0, "*" if fields[1] == 4 else "4M", "*", 0, 0, "ACGT", "IJKL", *old]
            file.write(pysam.AlignedSegment.fromstring("\t".join(map(str, line)), file.header))
    pysam.index("-o", str(tmp_path / "index"), str(bam))
    windows = [
        tags_of("chr1", 0, a=(1, 100, 5), b=(1, 100, 2)),
        tags_of("chr1", 500_000, b=(2, 500_100, 9)),
        tags_of("chr2", 0, a=(2, 7, 1)),
    ]
    output = tmp_path / "out" / f"tagged{suffix}"
    write_haplotagged(Alignments(bam, tmp_path / "index", fasta), windows, output, threads=2)

    wanted = [
        (fields, {name: tags[name] for name in ("MM", "ML", "NM", "MD")} | dict(zip(("HP", "PS"), row[4] or ())))
        for (fields, tags), row in zip(records(bam, fasta), rows, strict=True)
    ]
    assert records(output, fasta) == wanted
    with pysam.AlignmentFile(str(output), reference_filename=str(fasta)) as file:
        assert file.is_cram == (suffix == ".cram") and file.count("chr1", 1_000_000) == 1
        assert len({line["ID"] for line in file.header["PG"]}) == 2
    assert len(list(output.parent.iterdir())) == 2


def test_tags_agree_with_the_phased_vcf(tmp_path):
    variants = [snp(REFERENCE, position, (position // 500 % 2,)) for position in range(500, 6000, 500)]
    contigs = {"chr1": REFERENCE}
    bam = write_bam(tmp_path / "a.bam", contigs, make_reads("chr1", REFERENCE, variants, "hifi"))
    fasta = write_fasta(tmp_path / "a.fa", contigs)
    first = sample_fields(call(bam, fasta, "--haplotag", "--platform", "hifi")[0])
    tagged = [
        (int(read[0].split("_")[1]) % 2, tags)
        for read, tags in records(bam.parent / "out" / "calls.haplotagged.bam", fasta)
        if tags
    ]
    assert len(tagged) > 0.9 * len(records(bam, fasta))
    for haplotype, tags in tagged:  # Only haplotype 1 of the made-up sample has the first SNP.
        assert first["GT"].split("|")[tags["HP"] - 1] == str(haplotype) and tags["PS"] == int(first["PS"])


def test_a_full_disk_or_a_damaged_file_leaves_no_copy_and_the_input_is_never_replaced(tmp_path):
    contigs = {"chr1": REFERENCE}
    bam = write_bam(tmp_path / "a.bam", contigs, make_reads("chr1", REFERENCE, []))
    alignments = Alignments(bam, Path(f"{bam}.bai"), write_fasta(tmp_path / "a.fa", contigs))
    output = tmp_path / "out" / "b.bam"
    with pytest.raises(DeluneError, match="would replace an input"):
        write_haplotagged(alignments, [], bam)

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (bam.stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="more room"):
            write_haplotagged(alignments, [], output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    data = bam.read_bytes()
    bam.write_bytes(data[:-300] + bytes(50) + data[-250:])
    with pytest.raises(DeluneError, match="damaged"):
        write_haplotagged(alignments, [], output)
    assert not list(output.parent.iterdir())
