"""`delune clair3`. Where the right calls matter, it runs the bundled model, since random weights have none."""

import argparse
import shutil

import pysam
import pytest

from calls import call, expected, genotypes, sample_fields
from clair3_files import golden_weights, isolate_cache, random_weights, write_v2
from delune.cli.clair3_flags import add_flags, call_options
from delune.cli.main import main
from samples import deletion, make_reads, random_bases, snp, write_bam, write_fasta

REFERENCE = random_bases(2000)
VARIANTS = [snp(REFERENCE, 500), snp(REFERENCE, 900, (1,)), snp(REFERENCE, 1300, (0, 1))]
VCFS = {"merge_output.vcf.gz", "pileup.vcf.gz", "full_alignment.vcf.gz"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, contigs = tmp_path_factory.mktemp("clair3"), dict.fromkeys(("chr1", "chrM"), REFERENCE)
    reads = [read for seed, name in enumerate(contigs) for read in make_reads(name, REFERENCE, VARIANTS, seed=seed)]
    write_v2(folder / "random", random_weights())
    return write_bam(folder / "reads.bam", contigs, reads), write_fasta(folder / "ref.fa", contigs)


@pytest.fixture
def run(files, tmp_path, monkeypatch):
    isolate_cache(monkeypatch, files[0].parent / "cache")

    def run(*flags, model="ont_r10", inputs=files):
        required = [f"--bam_fn={inputs[0]}", "--ref_fn", inputs[1], "-m", model, "--threads=1", "-p", "ont"]
        main(["clair3", *map(str, [*required, f"--output={tmp_path / 'out'}", *flags])])
        return records(tmp_path / "out" / "merge_output.vcf.gz")

    return run


def records(path):
    with pysam.VariantFile(str(path)) as vcf:
        assert vcf.index is not None
        return [str(record).rstrip("\n").split("\t") for record in vcf]


def test_it_writes_clair3s_files_and_a_later_run_leaves_none_stale(run, tmp_path, caplog):
    out = tmp_path / "out"
    merged = run("--gvcf", "--use_whatshap_for_final_output_haplotagging=True", "--pypy=pypy3", "--sample_name", "a b")
    assert genotypes(merged) == expected(VARIANTS) and "PS" not in merged[0][8]
    phased = [sample_fields(record)["GT"] for record in records(out / "phased_merge_output.vcf.gz")]
    assert sorted(phased) == ["0|1", "1/1", "1|0"]
    assert {record[0] for record in records(out / "merge_output.gvcf.gz")} == {"chr1"}
    with pysam.AlignmentFile(out / "phased_output.bam") as bam, pysam.VariantFile(out / "pileup.vcf.gz") as vcf:
        assert {read.get_tag("HP") for read in bam.fetch("chr1", 700, 701) if read.has_tag("HP")} == {1, 2}
        assert list(vcf.header.samples) == ["a b"] and all(record.info["P"] for record in vcf)
    log = (out / "run_clair3.log").read_text()
    assert "--pypy changes nothing" in log and "skipped without --include_all_ctgs" in log and ".delune-" not in log
    run("--gvcf=false")
    assert {path.name for path in out.glob("*.gz")} == VCFS and not list(out.glob("phased*"))


@pytest.mark.parametrize(
    ("flag", "positions"), [("--haploid_precise", [1300]), ("--haploid_sensitive", [500, 900, 1300])]
)
def test_haploid_modes_edit_the_diploid_calls(flag, positions, run, tmp_path):
    merged = run(flag, "--gvcf")
    assert [(int(record[1]), sample_fields(record)["GT"]) for record in merged] == [(at, "1") for at in positions]
    assert all(sample_fields(record)["PL"].split(",")[1:] == ["0"] for record in merged)
    whole = records(tmp_path / "out" / "merge_output.gvcf.gz")
    assert {int(record[1]) for record in whole} >= {500, 900, 1300}
    for record in whole:
        fields = sample_fields(record)
        assert len(fields["GT"]) == 1 and fields["PL"].count(",") == record[4].count(",") + 1


def test_human_mitochondria_stay_diploid(run, tmp_path):
    contigs = {"chrM": (REFERENCE * 9)[:16_569]}
    reads = make_reads("chrM", REFERENCE, VARIANTS)
    inputs = write_bam(tmp_path / "m.bam", contigs, reads), write_fasta(tmp_path / "m.fa", contigs)
    assert genotypes(run(inputs=inputs)) == expected(VARIANTS)


def test_regions_and_listed_sites(run, tmp_path):
    (tmp_path / "a.bed").write_text("chrM\t800\t1000\n")
    assert [record[:2] for record in run(f"--bed_fn={tmp_path / 'a.bed'}", "--vcf_fn=EMPTY")] == [["chrM", "900"]]
    listed = [snp(REFERENCE, 200), VARIANTS[0]]
    lines = "".join(f"chr1\t{at}\t.\t{ref}\t{alt}\t.\t.\t.\n" for at, ref, alt, _ in listed)
    (tmp_path / "a.vcf").write_text(f"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n{lines}")
    assert [record[9][:3] for record in run("--vcf_fn", tmp_path / "a.vcf", "--print_ref_calls")] == ["0/0", "0/1"]


def options(*flags, contigs=("chr1", "X", "chrM", "chrUn")):
    add_flags(parser := argparse.ArgumentParser())
    parsed = parser.parse_args(["-bb", "-ff", "-mm", "-t1", "-pont", "-oo", *flags])
    return call_options(parsed, {name: 100 * len(name) for name in contigs})


@pytest.mark.parametrize(
    ("flags", "values"),
    [
        ([], {"contigs": {"chr1", "X"}, "min_qual": 2.01, "snp_min_af": None, "sample": "SAMPLE", "sex": None}),
        (["--include_all_ctgs", "--min_contig_size=400"], {"contigs": {"chr1", "chrM", "chrUn"}}),
        (["--ctg_name=chrM,chr9"], {"contigs": {"chrM"}}),
        (["--fast_mode"], {"snp_min_af": 0.15, "min_depth": 4}),
        (["--fast_mode", "--platform=ilmn"], {"snp_min_af": None, "min_depth": 2, "platform": "illumina"}),
        (["--var_pct_full=1", "--ref_pct_full", "0"], {"var_pct_full": 1, "ref_pct_full": None}),
        (["--qual=0", "--min_mq=0", "--min_cov=9"], {"min_qual": 2, "min_mq": 5, "min_depth": 9}),
        (["--no_phasing_for_fa", "true"], {"var_pct_phasing": 0}),
        (["--gender=male"], {"sex": "XY"}),
        (["--gender=male", "--haploid_precise"], {"sex": None}),
    ],
)
def test_flags_become_options(flags, values):
    assert {name: options(*flags)[name] for name in values} == values


def test_a_genome_without_human_names_is_called():
    assert options(contigs=["MN908947.3"])["contigs"] == {"MN908947.3"}


@pytest.mark.parametrize(
    "flags",
    [
        ["--keep_iupac_bases"],
        ["--disable_c_impl"],
        ["--print_ref_calls"],
        ["--gq_bin_size=10", "--gvcf"],
        ["--bed_fn=a", "--vcf_fn=b"],
        ["--ctg_name=1"],
        ["--enable_dwell_time"],
    ],
)
def test_a_flag_that_cannot_be_honoured_is_an_error(flags, run, tmp_path):
    with pytest.raises(SystemExit, match=flags[0].partition("=")[0]):
        run(*flags)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["run_clair3.log"]


def test_a_clair3_model_gives_the_calls_of_delune_call_with_gq_from_qual(run, files, tmp_path):
    model = files[0].parent / "random"
    renamed = shutil.copytree(model, tmp_path / "renamed")
    (renamed / "pileup.pt").rename(renamed / "first.pt")
    merged = run("--include_all_ctgs", "--pileup_model_prefix=first", "--var_pct_full=1", model=renamed)
    direct = call(*files, "--model", model, "--var_pct_full", 1, output=tmp_path / "direct.vcf.gz")
    assert merged and [record[:6] for record in merged] == [record[:6] for record in direct if record[6] != "RefCall"]
    assert all(sample_fields(record)["GQ"] == str(int(float(record[5]))) for record in merged)
    assert records(tmp_path / "out" / "full_alignment.vcf.gz")[0][7].startswith("F;")


def test_the_screen_settles_clear_snps_whatever_the_model_says(run, files):
    merged = run("--delune_fast", model=files[0].parent / "random")
    assert set(expected(VARIANTS)) <= set(genotypes(merged))


def test_long_indels_are_called_on_request(run, tmp_path):
    weights, gap = random_weights(), deletion(REFERENCE, 1000, 80, (0, 1))
    for layers in weights.values():  # A model that sees a homozygous deletion wherever one is listed.
        for head, label in (("Y_gt21_logits", 10), ("Y_genotype_logits", 1)):
            layers[f"{head}.bias"][label] = 30
    model, contigs = write_v2(tmp_path / "model", weights), {"chr1": REFERENCE}
    reads = make_reads("chr1", REFERENCE, [gap], "hifi")
    inputs = write_bam(tmp_path / "r.bam", contigs, reads), write_fasta(tmp_path / "r.fa", contigs)
    found = [run("--pileup_only", *flags, model=model, inputs=inputs) for flags in ([], ["--enable_long_indel"])]
    assert [expected([gap])[0] in genotypes(each) for each in found] == [False, True]


def test_a_whole_run_gives_clair3s_passing_calls(run, shared, tmp_path):
    """But for those that hold an allele which no read shows (B11)."""
    golden, data = shared / "clair3-format" / "golden", shared / "data" / "hg002_ont_r10_chr20_5M"
    (tmp_path / "a.bed").write_text("chr20\t5025000\t5065000\n")
    model = write_v2(tmp_path / "model", golden_weights(golden))
    ours = run(f"--bed_fn={tmp_path / 'a.bed'}", model=model, inputs=(data / "reads.bam", data / "ref.fa.gz"))
    with pysam.VariantFile(golden / "run.merged.vcf.gz") as vcf:
        theirs = [str(record).rstrip("\n").split("\t") for record in vcf if "PASS" in record.filter]
    theirs = [record for record in theirs if record[7] == "P" and ",0," not in sample_fields(record)["AD"]]

    def key(record):
        return record[1], record[3].upper(), record[4].upper(), record[9][:3], round(float(record[5]), 1)

    assert len(theirs) > 50 and set(map(key, theirs)) <= set(map(key, ours))
