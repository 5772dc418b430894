"""Bad input gets one message and no output; the model is chosen from the header or the reads."""

import gzip
import json
import os
import shutil
import signal
from pathlib import Path

import pysam
import pytest

from calls import call, expected, genotypes
from delune.calling import workers
from delune.calling.plan import Request, prepare
from delune.models.folder import FORMAT_VERSION, bundled_folder
from refusals import refusal
from samples import DATA, PLATFORMS, make_reads, random_bases, snp, write_bam, write_fasta, write_sample

REFERENCE = random_bases(6000)
CONTIGS = {"chr1": REFERENCE}
VARIANTS = [snp(REFERENCE, 3000)]
READS = make_reads("chr1", REFERENCE, VARIANTS)


@pytest.fixture
def files(tmp_path):
    return write_bam(tmp_path / "reads.bam", CONTIGS, READS), write_fasta(tmp_path / "ref.fa", CONTIGS)


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def damage(path):
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 3 // 4] + bytes(50) + data[len(data) * 3 // 4 + 50 :])


def keep_index_of_another_file(bam, _):
    index = Path(f"{bam}.bai").read_bytes()
    write_bam(bam, CONTIGS, make_reads("chr1", REFERENCE, [], depth=60, seed=5))
    Path(f"{bam}.bai").write_bytes(index)


def keep_index_from_before_more_reads(bam, fasta):
    contigs = CONTIGS | {"chr2": REFERENCE}
    write_fasta(fasta, contigs)
    index = Path(f"{write_bam(bam, contigs, READS)}.bai").read_bytes()
    write_bam(bam, contigs, READS + make_reads("chr2", REFERENCE, []))
    Path(f"{bam}.bai").write_bytes(index)


def append_reads_after_indexing(bam, fasta):
    contigs = CONTIGS | {"chr2": REFERENCE}
    write_fasta(fasta, contigs)
    more = write_bam(bam.with_name("more.bam"), contigs, make_reads("chr2", REFERENCE, []))
    bam.write_bytes(pysam.cat("--no-PG", str(write_bam(bam, contigs, READS)), str(more)))


def drop_the_index_s_counts(bam, _):
    """They are in a last bin, of 40 bytes, which the format makes optional."""
    index = Path(f"{bam}.bai").read_bytes()
    at, bins = index.index((37450).to_bytes(4, "little")), int.from_bytes(index[8:12], "little")
    Path(f"{bam}.bai").write_bytes(index[:8] + (bins - 1).to_bytes(4, "little") + index[12:at] + index[at + 40 :])


def malform_header(bam, _):
    content = gzip.decompress(bam.read_bytes())
    with pysam.BGZFile(str(bam), "wb") as file:
        file.write(content.replace(b"PL:ONT", b"PL ONT"))


FAULTS = {
    "reads.bam: a line of its header is malformed": malform_header,
    "ref.fa: the reads differ from it": lambda _, fasta: write_fasta(fasta, {"chr1": random_bases(6000, 7)}),
    "not an index of": keep_index_from_before_more_reads,
    ".bai: not an index of": append_reads_after_indexing,
    "Make it again with `samtools index`": drop_the_index_s_counts,
    "its index is stale": lambda _, fasta: fasta.write_text(f">chr1 now described\n{REFERENCE}\n"),
    "reads.bam: no such file": lambda bam, _: bam.unlink(),
    "ref.fa: no such file": lambda _, fasta: fasta.unlink(),
    "reads.bam: has no index beside it. Make one with `samtools index`": lambda bam, _: Path(f"{bam}.bai").unlink(),
    "reads.bam: not sorted by position": lambda bam, _: write_bam(bam, CONTIGS, READS[::-1], sort=False),
    "reads.bam: the file is truncated": lambda bam, _: cut(bam, 0.6),
    "reads.bam: the file is damaged": lambda bam, _: damage(bam),
    "reads.bam: cannot be read as BAM": lambda bam, _: bam.write_bytes(b""),
    "reads.bam: not a BAM or CRAM file": lambda bam, _: bam.write_text("@HD\tVN:1.6\n@SQ\tSN:chr1\tLN:6000\n"),
    "reads.bam.bai: not an index of": keep_index_of_another_file,
    "bai: not an index of": lambda bam, _: Path(f"{bam}.bai").write_text("nonsense"),
    "contig chr1 is not in ref.fa (it has 1)": lambda _, fasta: write_fasta(fasta, {"1": REFERENCE}),
    "chr1 is 6,000 bases long here, but 5,999 in ref.fa": lambda _, fasta: write_fasta(fasta, {"chr1": REFERENCE[1:]}),
    "ref.fa: cannot read contig chr1; the file is truncated": lambda _, fasta: cut(fasta, 0.5),
    "use bgzip": lambda _, fasta: fasta.write_bytes(gzip.compress(fasta.read_bytes())),
    "name 2 samples (a, b)": lambda bam, _: write_bam(bam, CONTIGS, READS, [{"ID": n, "SM": n} for n in "ab"]),
    "are RNA reads": lambda bam, _: write_bam(bam, CONTIGS, READS, [{"ID": "1", "DS": "basecall_model=rna004_130bps"}]),
    "subreads (CLR)": lambda bam, _: write_bam(bam, CONTIGS, READS, [{"ID": "1", "DS": "READTYPE=SUBREAD;X=1"}]),
    "are from ONT and PACBIO": lambda bam, _: write_bam(
        bam, CONTIGS, READS, [{"ID": n, "PL": n} for n in ("ONT", "PACBIO")]
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_input_is_refused_with_its_cause(files, message):
    FAULTS[message](*files)
    assert message in refusal(*files)


@pytest.mark.parametrize(("step", "message"), [(-1, "Train the model again"), (1, "Upgrade Delune")])
def test_a_model_of_another_format_is_refused(files, tmp_path, step, message):
    description = shutil.copytree(bundled_folder() / "ont_r10", tmp_path / "mine") / "model.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format_version": FORMAT_VERSION + step}))
    assert message in refusal(*files, "--model", tmp_path / "mine")


def test_a_region_without_a_base_is_refused(files, tmp_path):
    (tmp_path / "a.bed").write_text("chr1\t10\t20\nchr1\t3000\t3000\n")
    assert "position 3000 is `chr1 2999 3000`" in refusal(*files, "--regions", tmp_path / "a.bed")


def test_the_output_cannot_have_a_gvcf_s_name(files, tmp_path):
    assert "--output names the plain VCF" in refusal(*files, "--gvcf", "--output", tmp_path / "a.g.vcf.gz")


def test_regions_that_are_all_snps_are_no_sign_of_a_wrong_reference(tmp_path):
    bases = random_bases(40_000)
    variants = [snp(bases, at) for at in range(2000, 38_000, 60)]
    bam = write_bam(tmp_path / "reads.bam", {"chr1": bases}, make_reads("chr1", bases, variants))
    (tmp_path / "a.bed").write_text("".join(f"chr1\t{variant[0] - 1}\t{variant[0]}\n" for variant in variants))
    records = call(bam, write_fasta(tmp_path / "ref.fa", {"chr1": bases}), "--regions", tmp_path / "a.bed")
    assert genotypes(records) == expected(variants)


def test_an_empty_interval_names_a_contig_without_par(tmp_path):
    contigs = {"one": REFERENCE, "two": REFERENCE}
    files = write_bam(tmp_path / "reads.bam", contigs, []), write_fasta(tmp_path / "ref.fa", contigs)
    (tmp_path / "par.bed").write_text("one 0 100\ntwo 0 0\n")
    ploidy = prepare(Request(*files, sex="XY", par=tmp_path / "par.bed", model="hifi"), tmp_path).plan.ploidy
    assert [ploidy.haploid_within(name, 0, 6000).tolist() for name in contigs] == [[[100, 6000]], [[0, 6000]]]


def test_reads_on_a_contig_that_the_reference_lacks_are_refused(files):
    write_bam(files[0], CONTIGS | {"decoy": REFERENCE}, READS)
    assert genotypes(call(*files, output=files[0].with_name("a.vcf.gz"))) == expected(VARIANTS)
    write_bam(files[0], CONTIGS | {"decoy": REFERENCE}, READS + make_reads("decoy", REFERENCE, []))
    assert "contig decoy is not in ref.fa" in refusal(*files)


@pytest.mark.parametrize("placed", [sorted(READS, key=lambda read: read[3]), []])
def test_unplaced_reads_at_the_end_are_passed_over(files, placed):
    unplaced = ["u", 4, "*", 0, 0, "*", "*", 0, 0, "ACGT", "IIII"]
    pysam.index(str(write_bam(files[0], CONTIGS, [*placed, unplaced], sort=False)))
    assert genotypes(call(*files)) == expected(VARIANTS if placed else [])


def test_the_newest_of_two_indexes_is_used(files):
    stale = Path(f"{files[0]}.csi")
    stale.write_text("from an earlier file")
    os.utime(stale, (0, 0))
    assert genotypes(call(*files)) == expected(VARIANTS)


@pytest.mark.parametrize("line", [b"@CO\tcaf\xe9", b"@PG\tID:x\tCL:bwa -R @RG\tID:1\tSM:x"])
def test_headers_that_samtools_takes_are_taken(files, tmp_path, line):
    (tmp_path / "header").write_bytes(b"@SQ\tSN:chr1\tLN:6000\n" + line + b"\n")
    other = tmp_path / "other.bam"
    other.write_bytes(pysam.reheader("-P", str(tmp_path / "header"), str(files[0])))
    pysam.index(str(other))
    assert genotypes(call(other, files[1])) == expected(VARIANTS)


def test_bad_options_are_refused(files, tmp_path):
    (tmp_path / "a.bed").write_text("1\t0\t10\n")
    assert "a.bed: contig 1 is not in ref.fa (it has chr1)" in refusal(*files, "--regions", tmp_path / "a.bed")
    assert "neither a folder nor a bundled model" in refusal(*files, "--model", "r10")
    assert "ends in .vcf.gz" in refusal(*files, "--output", files[0])
    assert "cannot name a sample" in refusal(*files, "--sample", "a\tb")


@pytest.mark.parametrize(("name", "message"), [("pileup.onnx", "not a usable ONNX"), ("model.json", "damaged")])
def test_a_damaged_model_is_refused(files, tmp_path, name, message):
    model = shutil.copytree(bundled_folder() / "hifi", tmp_path / "model")
    cut(model / name, 0.5)
    assert f"{name}: {message}" in refusal(*files, "--model", model)


def test_damage_met_midway_leaves_no_output(tmp_path):
    bam = Path(shutil.copy(DATA / "reads.bam", tmp_path))
    shutil.copy(DATA / "reads.bam.bai", tmp_path)
    damage(bam)
    assert "reads.bam: " in refusal(bam, DATA / "ref.fa.gz", "--model", "ont_r10", "--threads", 2)


def test_a_killed_worker_leaves_no_output(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_start_worker", lambda _: os.kill(os.getpid(), signal.SIGKILL))
    for name in ("reads.bam", "reads.bam.bai"):
        shutil.copy(DATA / name, tmp_path)
    assert "a worker was killed" in refusal(tmp_path / "reads.bam", DATA / "ref.fa.gz", "--threads", 2)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_missing_fasta_index_is_built_away_from_the_inputs(files, tmp_path, compressed):
    bam, fasta = files
    Path(f"{fasta}.fai").unlink()
    if compressed:
        pysam.tabix_compress(str(fasta), f"{fasta}.gz")
    before = set(tmp_path.iterdir())
    assert genotypes(call(bam, f"{fasta}{'.gz' * compressed}")) == expected(VARIANTS)
    assert set(tmp_path.iterdir()) - before == {tmp_path / "out"}


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_model_follows_the_header_or_else_the_reads(tmp_path, platform, header):
    bam, fasta = write_sample(tmp_path, REFERENCE, [], platform)
    if not header:
        write_bam(bam, CONTIGS, make_reads("chr1", REFERENCE, [], platform), groups=())
    job = prepare(Request(bam, fasta), tmp_path)
    assert job.model.platform == platform and job.plan.sample == ("sample" if header else "reads")
    assert ("the header says" in job.plan.model_reason) == header
    assert f"##delune_model={job.model.name} (" in job.plan.header


def test_reads_far_noisier_than_any_model_need_one_named(tmp_path, monkeypatch):
    monkeypatch.setitem(PLATFORMS, "hifi", (4000, 0.1, 10, "PACBIO"))
    files = write_sample(tmp_path, REFERENCE, [], "hifi", depth=5)
    assert "which no bundled model knows" in refusal(*files)
    assert prepare(Request(*files, model="hifi"), tmp_path).plan.model_reason == "given by --model"
