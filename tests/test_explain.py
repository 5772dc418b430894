"""`delune explain` names the step at which an allele was lost, and agrees with `delune call`."""

import re

import pytest

from calls import call
from delune.cli.main import main
from samples import PLATFORMS, deletion, make_reads, random_bases, snp, spread_variants, write_bam, write_fasta

REFERENCE = random_bases(1200)
SNP = snp(REFERENCE, 600)
NAME = f"600 {SNP.ref}>{SNP.alt}"


@pytest.fixture(autouse=True)
def _reads_without_errors(monkeypatch):
    monkeypatch.setitem(PLATFORMS, "ont", (4000, 0, 28, "ONT"))


def amplicon(variants, depth=40, seed=0):
    return make_reads("chr1", REFERENCE, variants, depth=depth, seed=seed, amplicon=True)


@pytest.fixture
def explain(tmp_path, capsys):
    def run(reads, position, *options):
        contigs = {"chr1": REFERENCE}
        bam, fasta = (
            write_bam(tmp_path / "a.bam", contigs, reads),
            write_fasta(tmp_path / "a.fa", contigs | {"b": "AC"}),
        )
        main(["explain", "--bam", str(bam), "--ref", str(fasta), *map(str, options), position])
        return capsys.readouterr().out

    return run


def verdict(text):
    return text.splitlines()[2]


def row(text, allele):
    return next(re.split(r"\s{2,}", line)[1:] for line in text.splitlines() if line.startswith(allele))


def test_a_call_is_shown_with_its_strands_haplotypes_and_the_runs_own_record(explain, tmp_path):
    variants = [SNP, *spread_variants(REFERENCE, 1), snp(REFERENCE, 100)]
    text = explain(amplicon(variants), "chr1:600")
    assert verdict(text) == f"In the VCF as {NAME}, 0/1 (PASS)."
    assert row(text, NAME)[:3] == ["20", "10", "10"] and sorted(row(text, NAME)[3:5]) == ["0", "20"]
    assert row(text, f"600 {SNP.ref} (reference)")[3:5] == row(text, NAME)[3:5][::-1]
    (record,) = (record for record in call(tmp_path / "a.bam", tmp_path / "a.fa") if record[1] == "600")
    (shown,) = (line.split("\t") for line in text.splitlines() if "\t" in line)
    assert float(shown.pop(5)) == float(record.pop(5)) and shown[:8] == record[:8]
    assert shown[8].split(":")[:4] == record[8].split(":")[:4]


@pytest.mark.parametrize(
    ("column", "value", "fate", "words"),
    [(4, 1, "low mapping quality", "mapping quality below 5"), (1, 1024, "duplicate", "flagged as duplicates")],
)
def test_filtered_reads_are_shown_with_their_allele(explain, column, value, fate, words):
    reads = amplicon([SNP])
    for read in reads[::2]:
        read[column] = value
    text = explain(reads, "chr1:600", "--reads")
    assert verdict(text).startswith(f"Not in the VCF. {NAME} is counted in 0 of the 20 reads") and words in verdict(
        text
    )
    assert row(text, NAME) == [*"00000", f"20 {fate}"]
    listed = {line.split("\t")[0]: line.split("\t")[3:] for line in text.splitlines() if line.startswith("r0_")}
    assert len(listed) == 40 and listed["r0_0"] == [fate.replace(" ", "_"), NAME] and listed["r0_1"][0] == "counted"


def test_primers_and_overlapping_mates_are_told_apart(explain, tmp_path):
    (tmp_path / "primers.bed").write_text("chr1\t0\t25\ta_1_LEFT\n")
    reads = amplicon([snp(REFERENCE, 10), SNP])
    assert "20 have it in their own primer" in verdict(explain(reads, "chr1:10", "--primers", tmp_path / "primers.bed"))
    text = explain(reads + reads, "chr1:600", "--reads")
    assert row(text, NAME)[::5] == ["20", "20 same molecule"] and text.count("\tsame_molecule\t") == 40


def test_a_minor_allele_is_no_candidate_and_a_lower_threshold_moves_the_cause(explain):
    reads = amplicon([SNP], 6) + amplicon([], 94, 1)
    assert re.search(
        r"no candidate: it has 3\.0% of a depth of 100, and needs .*--min-af", verdict(explain(reads, "chr1:600"))
    )
    assert "stage called the reference" in verdict(explain(reads, "chr1:600", "--min-af", 0.01))
    text = explain(reads, "chr1:600", "--min-af", 0.01, "--ref-pct-full", 1)
    assert verdict(text).startswith("Not in the VCF. Over 600-600, the second stage called the reference")


def test_a_filtered_record_is_shown_with_its_reason(explain):
    assert "(LowQual: QUAL is below 900)" in verdict(explain(amplicon([SNP]), "chr1:600", "--min-qual", 900))


def test_a_deletion_is_found_from_any_of_its_bases_and_a_long_one_is_named(explain):
    short = deletion(REFERENCE, 600, 6)
    text = explain(amplicon([short]), f"chr1:{short.position + 6}")
    assert verdict(text) == f"In the VCF as {short.position} {short.ref}>{short.alt}, 0/1 (PASS)."
    assert "the second stage called" in text
    assert "Indels of over 200 bases" in verdict(explain(amplicon([deletion(REFERENCE, 400, 300)]), "chr1:600"))


def test_places_without_an_allele_say_why(explain, tmp_path):
    reads = [[f"r{n}", 0, "chr1", 1, 60, "500M200S", "*", 0, 0, REFERENCE[:700], "I" * 700] for n in range(9)]
    assert verdict(explain(reads, "chr1:100")) == "Not in the VCF. No read differs from the reference here."
    assert "9 reads are clipped short of it" in verdict(explain(reads, "chr1:600"))
    for position in ("chr1:1,200", "b:1"):
        assert verdict(explain(reads, position)) == "Not in the VCF. No read has a base aligned here."
    (tmp_path / "a.bed").write_text("chr1\t0\t599\n")
    assert "outside the regions" in verdict(explain(amplicon([SNP]), "chr1:600", "--regions", tmp_path / "a.bed"))


@pytest.mark.parametrize(
    ("position", "message"), [("chr1", "not a position"), ("1:5", "it has chr1"), ("chr1:0", "from 1 to 1,200")]
)
def test_a_bad_position_is_refused(explain, position, message):
    with pytest.raises(SystemExit, match=message):
        explain([], position)
