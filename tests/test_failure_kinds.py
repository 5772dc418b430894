"""Kinds of failure that users report of other callers, where the cause lies in reading the inputs.

The numbers follow one list of 36 kinds. The others are tested with the code that they concern.
"""

import json
import os
import re
import struct
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pysam
import pytest

from calls import call, expected, genotypes, sample_fields
from delune.calling.plan import Request, prepare
from delune.cores import default_threads
from delune.genome.windows import chunks_of
from delune.reads import alignments
from random_reads import steps
from refusals import refusal
from samples import (
    PLATFORMS,
    deletion,
    insertion,
    make_reads,
    random_bases,
    snp,
    spread_variants,
    write_bam,
    write_fasta,
    write_sample,
)

REFERENCE = random_bases(3000)
CONTIGS = {"chr1": REFERENCE}
VARIANTS = spread_variants(REFERENCE, 2)
READS = make_reads("chr1", REFERENCE, VARIANTS)
BOTH = (0, 1)
platforms = pytest.mark.parametrize("platform", PLATFORMS)


def files(folder, reads=READS, contigs=CONTIGS):
    folder.mkdir(exist_ok=True)
    return write_bam(folder / "reads.bam", contigs, reads), write_fasta(folder / "ref.fa", contigs)


def changed(reads, prefix="", **fields):
    columns = {"flag": 1, "contig": 2, "mapping_quality": 4, "qualities": 10}
    new = {columns[name]: value for name, value in fields.items()}
    return [[prefix + read[0], *(new.get(column, read[column]) for column in range(1, 11))] for read in reads]


def as_cram(bam, fasta, *options):
    cram = bam.with_suffix(".cram")
    pysam.view("-C", "-T", str(fasta), *options, "-o", str(cram), str(bam), catch_stdout=False)
    pysam.index(str(cram))
    return cram


@platforms
@pytest.mark.parametrize("haplotypes", [(0,), BOTH])
def test_kind_3_variants_at_the_ends_of_reads_that_start_together_are_called(tmp_path, platform, haplotypes):
    variants = [snp(REFERENCE, position, haplotypes) for position in (1001, 1005, 1136, 1140)]
    reads = make_reads("chr1", "N" * 1000 + REFERENCE[1000:1140], variants, platform, amplicon=True)
    assert genotypes(call(*files(tmp_path, reads), "--platform", platform)) == expected(variants)


@platforms
def test_kind_3_indels_near_the_ends_of_a_contig_are_called(tmp_path, platform):
    reference = REFERENCE[:140]
    variants = [deletion(reference, 8, 2, BOTH), insertion(reference, 132, "GG", BOTH)]
    assert genotypes(call(*write_sample(tmp_path, reference, variants, platform, amplicon=True))) == expected(variants)


@pytest.mark.parametrize("copies", [1, 5, 125])
def test_kind_4_every_usable_read_counts_at_any_depth(tmp_path, monkeypatch, copies):
    """At 5,000x there are more reads than are kept in memory. benchmarks/extremes.py goes to 400,000x."""
    monkeypatch.setattr(alignments, "BATCH_READS", 300)
    monkeypatch.setattr(alignments, "KEPT_BYTES", 1_000_000)
    monkeypatch.setitem(PLATFORMS, "ont", (4000, 0, 28, "ONT"))
    reference = REFERENCE[:300]
    variants = [snp(reference, 60), deletion(reference, 150, 3, (1,)), insertion(reference, 240, "GG", BOTH)]
    forty = make_reads("chr1", reference, variants, depth=40, amplicon=True)
    records = call(*files(tmp_path, [read for n in range(copies) for read in changed(forty, f"{n}_")]))
    assert genotypes(records) == expected(variants)
    half, depth = 20 * copies, 40 * copies
    counts = [(fields["DP"], fields["AD"]) for fields in map(sample_fields, records)]
    assert counts == [(f"{depth}", f"{half},{half}")] * 2 + [(f"{depth}", f"0,{depth}")]


def test_kind_13_each_read_filter_is_counted_and_stated(tmp_path, caplog):
    flagged = [changed(READS[:n], f"{flag}_", flag=flag) for n, flag in ((1, 256), (2, 512), (3, 1024), (4, 2048))]
    hidden = changed(READS[:20], "low_", contig="plasmid", mapping_quality=1)
    no_bases = [[f"empty_{read[0]}", *read[1:9], "*", "*"] for read in READS[:5]]
    reads = [read for group in (READS, *flagged, hidden, no_bases) for read in group]
    call(*files(tmp_path, reads, CONTIGS | {"plasmid": REFERENCE}), "--model", "illumina")
    summary = json.loads((tmp_path / "out" / "calls.run.json").read_text())
    left_out = {"secondary": 1, "failed qc": 2, "duplicate": 3, "supplementary": 4}
    assert summary["reads_left_out"] == left_out | {"no sequence": 5, "low mapping quality": 20}
    assert summary["counts"]["reads_kept"] == len(READS)
    assert re.search(r"warning: .*plasmid", caplog.text) and "3 duplicate" in caplog.text
    header = str(pysam.VariantFile(str(tmp_path / "out" / "calls.vcf.gz")).header)
    assert "secondary, failed_qc, duplicate, supplementary, mapping quality below 5" in header


def test_kinds_17_and_26_every_contig_is_called_under_its_own_name(tmp_path):
    names = ["MN908947.3", "chrUn_KI270302v1", "HLA-A*01:01:01:01", "gi|9626243|ref|", "A/duck/1", "a", "a:1-5", "$(b)"]
    reads = [read for name in names for read in changed(READS, contig=name)]
    bam, fasta = files(tmp_path, reads, dict.fromkeys(names, REFERENCE))
    (tmp_path / "all.bed").write_text("".join(f"{name}\t0\t3000\n" for name in names))
    for records in (call(bam, fasta), call(as_cram(bam, fasta), fasta, "--regions", tmp_path / "all.bed")):
        by_contig = [(name, genotypes(own)) for name, own in groupby(records, lambda record: record[0])]
        assert by_contig == [(name, expected(VARIANTS)) for name in names]


@pytest.mark.parametrize("option", ["--regions", "--primers"])
def test_kind_18_names_and_lengths_that_disagree_are_shown_from_both_sides(tmp_path, option):
    bam, fasta = files(tmp_path)
    for line, message in (
        ("1\t0\t10", "contig 1 is not in ref.fa (it has chr1)"),
        ("chr1\t3000\t3020", "beyond the end"),
    ):
        (tmp_path / "a.bed").write_text(line)
        assert message in refusal(bam, fasta, option, tmp_path / "a.bed")
    for reads in (bam, as_cram(bam, fasta)):
        assert "contig chr1 is not in b.fa (it has 1)" in refusal(
            reads, write_fasta(tmp_path / "b.fa", {"1": REFERENCE})
        )
        shorter = write_fasta(tmp_path / "c.fa", {"chr1": REFERENCE[1:]})
        assert "3,000 bases long here, but 2,999 in c.fa" in refusal(reads, shorter)


@pytest.mark.parametrize("variety", ["version=2.1", "version=3.0", "version=3.1", "embed_ref=1", "no_ref=1"])
def test_kind_21_a_cram_whose_own_reference_is_gone_gives_the_calls_of_its_bam(tmp_path, variety):
    bam, fasta = files(tmp_path)
    gone = write_fasta(tmp_path / "gone.fa", CONTIGS)
    cram = as_cram(bam, gone, "--output-fmt-option", variety)
    gone.unlink()
    assert call(cram, fasta) == call(bam, fasta) != []


@pytest.mark.parametrize("wrong", ["chr1", "chr2"])
def test_kind_21_a_cram_with_another_reference_is_refused_though_its_own_is_at_hand(tmp_path, wrong):
    contigs = CONTIGS | {"chr2": REFERENCE}
    many = [read for n in range(4) for read in changed(READS, f"{n}_")]
    cram = as_cram(*files(tmp_path, many + changed(many, "b", contig="chr2"), contigs))
    other = write_fasta(tmp_path / "other.fa", contigs | {wrong: REFERENCE[:1500] + "N" + REFERENCE[1501:]})
    assert "another reference" in refusal(cram, other)


def write_long_fasta(path, blocks, tail):
    """A bgzipped contig of that many blocks of N and then `tail`. One block is compressed, and the rest are copies."""

    def block(text):
        with pysam.BGZFile(str(path), "wb") as file:
            file.write(text.encode())
        return path.read_bytes()[:-28], path.read_bytes()[-28:]

    (head, _), (filler, _), (last, end) = block(">chr1\n"), block("N" * 60_000), block(tail + "\n")
    path.write_bytes(head + filler * blocks + last + end)
    starts = [value for n in range(blocks + 1) for value in (len(head) + n * len(filler), 6 + n * 60_000)]
    Path(f"{path}.gzi").write_bytes(struct.pack(f"<{len(starts) + 1}Q", blocks + 1, *starts))
    length = 60_000 * blocks + len(tail)
    Path(f"{path}.fai").write_text(f"chr1\t{length}\t6\t{length}\t{length + 1}\n")
    return path, length


def test_kind_22_a_contig_over_512_mb_is_called_and_every_output_gets_a_csi_index(tmp_path):
    fasta, length = write_long_fasta(tmp_path / "ref.fa.gz", 9200, REFERENCE)
    shift = length - len(REFERENCE)
    bam = write_bam(tmp_path / "a.bam", {"chr1": range(length)}, [[*r[:3], r[3] + shift, *r[4:]] for r in READS])
    records = call(bam, fasta, "--gvcf", "--haplotag")
    unphased = [(*call[:3], "/".join(sorted(call[3][::2]))) for call in genotypes(records)]
    assert unphased == [(position + shift, *rest) for position, *rest in expected(VARIANTS)]
    indexes = sorted(path.name for path in (tmp_path / "out").glob("*i"))
    assert indexes == ["calls.g.vcf.gz.csi", "calls.haplotagged.bam.csi", "calls.vcf.gz.csi"]
    with pysam.AlignmentFile(str(tmp_path / "out" / "calls.haplotagged.bam")) as tagged:
        assert tagged.count("chr1", shift) == len(READS)
    assert len(list(pysam.VariantFile(str(tmp_path / "out" / "calls.vcf.gz")).fetch("chr1", shift))) == len(VARIANTS)


def test_kind_23_masking_changes_no_call_and_a_run_of_n_has_none(tmp_path):
    bam, fasta = files(tmp_path)
    plain = call(bam, fasta)
    masked = "".join(base.lower() if at // 3 % 2 else base for at, base in enumerate(REFERENCE))
    assert call(bam, write_fasta(fasta, {"chr1": masked})) == plain
    gap = range(VARIANTS[2].position - 30, VARIANTS[2].position + 30)
    records = call(bam, write_fasta(fasta, {"chr1": masked[: gap.start] + "nN" * 30 + masked[gap.stop :]}))
    assert genotypes(records) == expected(VARIANTS[:2] + VARIANTS[3:])
    assert all(re.fullmatch("[ACGTN,]+", record[3] + record[4]) for record in records)


def test_kind_24_matches_spelt_as_equals_and_x_give_the_same_records(tmp_path):
    def respelt(read):
        kinds = [k if k != "M" else "X="[read[9][offset] == REFERENCE[at]] for k, at, offset in steps(read)]
        return [*read[:5], "5H" + "".join(f"{len(list(run))}{kind}" for kind, run in groupby(kinds)), *read[6:]]

    assert call(*files(tmp_path / "a", list(map(respelt, READS)))) == call(*files(tmp_path / "b")) != []


def test_kind_24_a_skip_is_neither_a_deletion_nor_depth(tmp_path):
    variants, bases = [snp(REFERENCE, 1050, BOTH)], REFERENCE[900:1000] + REFERENCE[1100:1200]
    spliced = [[f"s{n}", 16 * (n % 2), "chr1", 901, 60, "100M100N100M", "*", 0, 0, bases, "I" * 200] for n in range(60)]
    (record,) = call(*files(tmp_path, make_reads("chr1", REFERENCE, variants, "hifi", amplicon=True) + spliced))
    assert genotypes([record]) == expected(variants) and sample_fields(record)["DP"] == "30"


@pytest.mark.parametrize("cram", [False, True])
def test_kind_24_a_cigar_of_over_65535_operations_is_read_whole(tmp_path, cram):
    reference = random_bases(70_000)
    variant = snp(reference, 69_000, BOTH)
    bases = reference[:68_999] + variant.alt + reference[69_000:]
    reads = [[f"r{n}", 16 * (n % 2), "chr1", 1, 60, "1=1M" * 35_000, "*", 0, 0, bases, "I" * 70_000] for n in range(12)]
    bam, fasta = files(tmp_path, reads, {"chr1": reference})
    assert genotypes(call(as_cram(bam, fasta) if cram else bam, fasta)) == expected([variant])


@platforms
@pytest.mark.parametrize("share", [slice(1), slice(None)], ids=["one", "all"])
def test_kind_25_reads_without_qualities_are_called_with_one_warning(tmp_path, caplog, platform, share):
    reads = make_reads("chr1", REFERENCE, VARIANTS, platform)
    reads[share] = changed(reads[share], qualities="*")
    assert genotypes(call(*files(tmp_path, reads), "--platform", platform)) == expected(VARIANTS)
    assert re.findall(r"([\d,]+) reads? ha\w+ no base qualities", caplog.text) == [f"{len(reads[share]):,}"]


@pytest.mark.parametrize("index", ["x.bam.bai", "x.bai", "x.bam.csi", "x.csi", "x.cram.crai", "x.crai"])
def test_kind_27_links_into_different_folders_are_read_by_relative_paths_and_left_alone(tmp_path, monkeypatch, index):
    bam, fasta = files(tmp_path / "data")
    reads = as_cram(bam, fasta) if index.endswith("crai") else bam
    for folder in ("indexes", "staged"):
        (tmp_path / folder).mkdir()
    pysam.index(*["-c"] * index.endswith("csi"), "-o", str(tmp_path / "indexes" / "i"), str(reads))
    Path(f"{fasta}.fai").rename(tmp_path / "indexes" / "f")
    for own in (tmp_path / "data").glob("*i"):
        own.unlink()
    monkeypatch.chdir(tmp_path / "staged")
    links = {f"x{reads.suffix}": reads, index: "../indexes/i", "r.fa": fasta, "r.fa.fai": "../indexes/f"}
    for name, target in links.items():
        Path(name).symlink_to(target)

    def state():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("[dis]*/*")}

    before = state()
    assert genotypes(call(f"x{reads.suffix}", "r.fa", output=Path("../out/a.vcf.gz"))) == expected(VARIANTS)
    assert state() == before


def test_kind_27_a_links_index_is_also_found_beside_its_target(tmp_path):
    bam, fasta = files(tmp_path / "data")
    (tmp_path / "x.bam").symlink_to(bam)
    assert genotypes(call(tmp_path / "x.bam", fasta)) == expected(VARIANTS)


@pytest.mark.parametrize("cram", [False, True])
def test_kind_33_only_contigs_with_reads_are_worked_on_and_they_share_a_task(tmp_path, cram):
    """benchmarks/extremes.py times 100,000 contigs."""
    contigs = {f"c{n}": REFERENCE[:1000] for n in range(2000)}
    used, reads = list(contigs)[::40], make_reads("", REFERENCE[:1000], [], depth=2, amplicon=True)
    bam, fasta = files(tmp_path, [read for name in used for read in changed(reads, contig=name)], contigs)
    windows = prepare(Request(as_cram(bam, fasta) if cram else bam, fasta), tmp_path).plan.windows
    assert [window.contig for window in windows] == used and len(chunks_of(windows, 500_000)) == 1


LIMITED = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
from delune.cli.main import main
main(sys.argv[1:])
print(len(os.listdir("/proc/self/task")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@pytest.mark.parametrize("threads", [1, 2])
def test_kinds_34_and_35_few_files_are_open_none_is_left_and_no_library_keeps_threads(tmp_path, threads):
    contigs = {f"c{n}": REFERENCE[:700] for n in range(50)}
    reads = make_reads("", REFERENCE[:700], VARIANTS[:1], depth=12, amplicon=True)
    bam, fasta = files(tmp_path, [read for name in contigs for read in changed(reads, contig=name)], contigs)
    (tmp_path / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp"), "PYTHONPATH": os.pathsep.join(sys.path)}
    environment |= {f"{pool}_NUM_THREADS": "16" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
    options = ["--bam", bam, "--ref", fasta, "--output", tmp_path / "out" / "a.vcf.gz", "--threads", str(threads)]
    command = [sys.executable, "-c", LIMITED, "call", *options, "--chunk-size", "1", "--gvcf", "--haplotag"]
    assert subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout.split() == [b"1"]
    assert not list(tmp_path.glob("tmp/*")) and not list(tmp_path.glob("out/.*"))


@pytest.mark.parametrize(
    ("limits", "threads"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000", "memory.max": "max"}, 8),
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"memory.max": 3 * 2**30}, 3),
        ({"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000, "memory/memory.limit_in_bytes": 2**63}, 8),
        ({"cpu/cpu.cfs_quota_us": 400000, "cpu/cpu.cfs_period_us": 100000}, 4),
    ],
)
def test_kind_35_the_default_threads_follow_a_containers_limits_on_a_large_host(tmp_path, monkeypatch, limits, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(256), raising=False)
    for name, value in limits.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert default_threads(tmp_path) == threads
