"""`delune train`, and the examples that it makes."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

from calls import call, expected, genotypes
from delune.cli.main import main
from delune.genome.regions import Regions
from delune.models.alignment_rows import HAPLOTYPE
from delune.models.folder import bundled_folder, load_model
from samples import DATA, make_reads, random_bases, spread_variants, write_bam, write_fasta, write_sample

pytest.importorskip("mappy")
pytest.importorskip("keras")

from delune.training import assessment, fitting, planning
from delune.training.held_out import bases_in, common
from delune.training.planning import load, make_plan
from delune.training.recipe import Recipe, Source
from delune.training.sharding import ROLES, write_examples
from delune.training.shards import read_shard

REFERENCE = random_bases(12_000)
VARIANTS = spread_variants(REFERENCE, 4)
READS = {"bam": DATA / "reads.bam", "ref": DATA / "ref.fa.gz"}
TRUTH = {"truth": DATA / "truth.vcf", "confident": DATA / "confident.bed"}
SMALL = {"simulated_bases": 80_000, "planted_bases": 20_000, "subsamples": 2, "epochs": 1, "threads": 1}


def train(outdir, **options):
    main(["train", f"--outdir={outdir}", *(f"--{name}={value}" for name, value in (SMALL | options).items())])
    return json.loads((outdir / "model" / "model.json").read_text())


def test_a_stopped_run_resumes_to_the_same_model_which_calls_unseen_reads(tmp_path, monkeypatch, caplog):
    sheet = tmp_path / "samples.csv"
    sheet.write_text(f"sample,{','.join(READS | TRUTH)}\n<a>,{','.join(map(str, (READS | TRUTH).values()))}\n")
    options = {"input": sheet, "model": "none", "simulated_bases": 200_000, "planted_bases": 100_000, "epochs": 6}
    whole = train(tmp_path / "whole", **options)
    files = write_sample(tmp_path, REFERENCE, VARIANTS)
    assert genotypes(call(*files, "--model", tmp_path / "whole" / "model")) == expected(VARIANTS)
    assert whole["training"]["real_bases"] == 33_300 and whole["training"]["started_from"] is None
    scores = whole["accuracy"]["held_out"]["<a>"]
    assert scores["new"]["SNP"]["true"] > 3 and scores["new"]["SNP"]["f1"] == scores["baseline"]["SNP"]["f1"] == 1
    report = (tmp_path / "whole" / "model" / "report.html").read_text()
    assert report.count("<svg") == 2 and "&lt;a&gt;" in report
    assert "| ont_r10 " in (tmp_path / "whole" / "model" / "README.md").read_text()
    with pytest.raises(SystemExit, match="a model is already here"):
        train(tmp_path / "whole", **options)

    def stopped(fitter, epoch, real=fitting.Fitter._epoch):
        if epoch == 3:
            raise KeyboardInterrupt
        return real(fitter, epoch)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(fitting.Fitter, "_epoch", stopped)
        train(tmp_path / "resumed", **options)
    assert not (tmp_path / "resumed" / "model").exists()
    with pytest.raises(SystemExit, match="no such file"):  # A slip of the hand costs the stopped run nothing.
        train(tmp_path / "resumed", **READS | {"bam": "raeds.bam"})
    assert train(tmp_path / "resumed", **options) == whole and "Resuming after epoch 2" in caplog.text
    assert [path.name for path in (tmp_path / "resumed").iterdir()] == ["model"]


def test_with_no_truth_the_nearest_model_is_kept_unless_the_new_one_is_better(tmp_path, caplog):
    model = train(tmp_path, **READS, learning_rate=0)
    scores = model["accuracy"]["held_out"]["planted variants"]
    assert scores["new"] == scores["baseline"] and scores["new"]["SNP"]["true"] > 3
    assert model["name"] == "ont_r10" and model["accuracy"]["kept"] == "baseline" and "no better" in caplog.text
    for name in ("pileup.onnx", "full_alignment.weights.npz"):
        assert (tmp_path / "model" / name).read_bytes() == (bundled_folder() / "ont_r10" / name).read_bytes()


def planned(folder, **settings):
    recipe = Recipe("test", None, [Source(**READS, **TRUTH)], simulated_bases=0, planted_bases=0, subsamples=0)
    (folder / "plan").mkdir(parents=True)
    make_plan(replace(recipe, **settings), folder / "plan")
    return folder / "plan"


@pytest.mark.parametrize(("missed", "kept"), [(4, "test"), (5, "ont_r10"), (6, "ont_r10")])
def test_fewer_errors_on_planted_variants_keep_the_new_model(tmp_path, monkeypatch, missed, kept):
    plan = planned(tmp_path, sources=[Source(**READS)], planted_bases=1, model=None)
    counts = {"new": {"SNP": {"missed": missed, "false": 0}}, "baseline": {"SNP": {"missed": 2, "false": 3}}}
    monkeypatch.setattr(assessment, "score", lambda *_: {assessment.PLANTED: counts})
    (tmp_path / "fitted").mkdir()
    for stage in ("pileup", "full_alignment"):
        (tmp_path / "fitted" / f"{stage}.curve.json").write_text("{}")
    assert assessment.finish(plan, [tmp_path / "fitted"], tmp_path).name == kept


def examples(plan, stage):
    """By role. The bundled compact network stands in for a fitted first stage."""
    found = {role: [] for role in ROLES}
    for chunk in sorted((plan / "chunks").iterdir()):
        (output := plan.parent / f"{stage}{chunk.stem}").mkdir()
        write_examples(plan, chunk, stage, plan.parent / "made", bundled_folder() / "ont_r10", output)
        for role in ROLES:
            found[role] += [group for path in output.glob(f"{role}-*") for group in read_shard(path)]
    return found


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """Shallow reads, which have candidates to spare. The truth is confident from 1,000 on."""
    folder = tmp_path_factory.mktemp("noisy")
    truth = [f"chr1\t{v.position}\t.\t{v.ref}\t{v.alt}\t.\t.\t.\tGT\t{len(v.haplotypes) - 1}/1\n" for v in VARIANTS]
    (folder / "truth.vcf").write_text("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts\n" + "".join(truth))
    (folder / "confident.bed").write_text("chr1\t1000\t12000\n")
    return Source(*write_sample(folder, REFERENCE, VARIANTS, depth=12), folder / "truth.vcf", folder / "confident.bed")


@pytest.mark.parametrize(
    ("architecture", "stage", "ratio", "copies"),
    [("clair3", "pileup", 5, 1), ("clair", "pileup", 2, 1), ("clair3", "full_alignment", 1, 2)],
)
def test_the_papers_examples_keep_their_ratio_and_their_regions(tmp_path, noisy, architecture, stage, ratio, copies):
    held_out = Regions.of([("chr1", 5000, 7000)])
    plan = planned(tmp_path, sources=[noisy], architecture=architecture, held_out=held_out)
    whole = load(plan / "plan.pickle")
    model = replace(whole.model, candidates=replace(whole.model.candidates, snp_min_af=0.05, min_reads=1))
    if stage == "full_alignment":
        model = replace(
            model, stages=model.stages | {"pileup": load_model(bundled_folder() / "ont_r10").stages["pileup"]}
        )
    fitting.save(replace(whole, model=model), plan / "plan.pickle")
    (training,), (validation,) = examples(plan, stage).values()
    positions = np.concatenate([training.positions, validation.positions])
    variant = np.concatenate([training.labels, validation.labels])[:, 21] == 0
    wanted = [v.position - 1 for v in VARIANTS if 1000 < v.position <= 5000 or v.position > 7000]
    assert sorted(positions[variant]) == sorted(wanted * copies) and (~variant).sum() == ratio * variant.sum()
    assert positions.min() >= 1000 and not held_out.contain("chr1", positions, positions + 1).any()
    validates = load(plan / "source0.pickle").validation
    assert validates.contain("chr1", validation.positions, validation.positions + 1).all()
    assert not validates.contain("chr1", training.positions, training.positions + 1).any()
    if copies == 2:
        tagged = (training.inputs["alignment"][..., HAPLOTYPE] == 30).any(axis=(1, 2))
        assert 0.4 < tagged.mean() <= 0.5


def test_nothing_is_planted_in_or_simulated_on_what_is_held_out(tmp_path, noisy):
    sizes = {"simulated_bases": 200_000, "planted_bases": 30_000}
    plan = planned(tmp_path, sources=[noisy], held_out=Regions.of([("chr1", 5000, 7000)]), **sizes)
    pieces = [piece for chunk in (plan / "chunks").iterdir() for _, piece in load(chunk)]
    contigs = "".join(piece.contig for piece in pieces)
    assert REFERENCE[2000:2040] in contigs and not any(REFERENCE[at : at + 40] in contigs for at in range(4990, 6990))
    plan = planned(
        tmp_path / "planted", sources=[noisy], held_out=Regions.of([("chr1", 5000, 7000)]), planted_bases=30_000
    )
    positions = np.concatenate([group.positions for groups in examples(plan, "pileup").values() for group in groups])
    assert len(set(positions)) > 2 * len(VARIANTS) and not ((positions >= 5000) & (positions < 7000)).any()


def test_a_contig_is_held_out_under_both_its_names(tmp_path, noisy):
    renamed, reads = {"1": REFERENCE}, make_reads("1", REFERENCE, VARIANTS)
    files = write_bam(tmp_path / "a.bam", renamed, reads), write_fasta(tmp_path / "a.fa", renamed)
    plan = planned(tmp_path, sources=[noisy, Source(*files)], held_out=Regions.of([("chr1", 5000, 7000)]))
    assert load(plan / "source1.pickle").learnt.within("1", 4000, 8000).tolist() == [[4000, 5000], [7000, 8000]]


def test_the_cap_on_real_bases_counts_only_confident_ones():
    exome = Regions.of(("chr1", at, at + 180) for at in range(0, 300_000_000, 15_000))
    recipe = Recipe("test", "ont", [], architecture="compact", subsamples=0)
    with patch.object(planning, "_depth", lambda _: 30):
        pieces = planning._real_pieces(0, SimpleNamespace(variants=True), exome, [0], recipe, np.random.default_rng(0))
        assert bases_in(common(exome, Regions.of(piece.window for piece in pieces))) == bases_in(exome)


def edited_truth(folder, edit):
    lines = TRUTH["truth"].read_text().splitlines(keepends=True)
    records = edit([line for line in lines if line[0] != "#"])
    (folder / "truth.vcf").write_text("".join([line for line in lines if line[0] == "#"] + records))
    return TRUTH | {"truth": folder / "truth.vcf"}


def elsewhere(records):
    """The SNPs of another person."""
    return [f"chr2\t{at}\t.\t{base}\t{'AC'[base == 'A']}\t.\t.\t.\tGT\t0/1\n" for at, base in OTHER_SITES] + records


OTHER_SITES = list(enumerate(random_bases(12_000, 2), 1))[500::300]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda records: [re.sub(r"\t[ACGT]", "\tTTT", line, count=1) for line in records], "different reference"),
        (lambda records: ["x" + line for line in records], "no variant in the confident regions"),
        (elsewhere, "is not the truth of reads.bam: the reads lack"),
        (lambda records: [line for line in records if "0/1" in line], "is not the truth of reads.bam: it lacks"),
        (lambda records: records[:4], "too few examples"),
    ],
)
def test_a_wrong_truth_is_refused_before_fitting(tmp_path, edit, message):
    with pytest.raises(SystemExit, match=message):
        train(tmp_path / "out", **READS, **edited_truth(tmp_path, edit))
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "ont_r10", "architecture": "clair"}, "is a compact model"),
        ({"model": "ont_r11"}, "no model with Keras weights"),
        ({"simulated_bases": 0, "planted_bases": 0}, "no variants to learn from"),
        ({"held_out": TRUTH["confident"]}, "not held out"),
        ({"precision": "bfloat16"}, "for the papers' networks"),
        ({"truth": TRUTH["truth"]}, "needs its confident regions"),
        (TRUTH | {"simulated_bases": 0, "planted_bases": 0, "subsamples": 0}, "too few examples"),
    ],
)
def test_what_cannot_be_trained_is_refused(tmp_path, options, message):
    with pytest.raises(SystemExit, match=message):
        train(tmp_path, **READS, **options)


@pytest.mark.parametrize("architecture", ["clair", pytest.param("clair3", marks=pytest.mark.heavy)])
def test_the_papers_architectures_train_and_call_by_the_same_commands(tmp_path, architecture):
    model = train(tmp_path, **READS, **TRUTH, architecture=architecture, simulated_bases=0, subsamples=4, epochs=3)
    for stage in model["training"]["stages"].values():
        assert stage["epochs"][1]["validation_loss"] < stage["epochs"][0]["validation_loss"]
    assert model["accuracy"]["held_out"]["reads"]["new"]["SNP"]["f1"] > 0.5
