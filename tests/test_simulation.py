"""Surveys, planted and simulated reads, and the bundled models' weights."""

from itertools import pairwise

import numpy as np
import pytest

from calls import call, genotypes
from delune.genome.reference import Reference
from delune.genome.sequence import encode
from delune.models.folder import bundled_folder, load_model
from delune.reads.counts import ALIGNED, DELETIONS, INSERTIONS
from delune.stages.pileup import read_window
from delune.training.error_profile import SLIP_RATE, fit_errors
from delune.training.mutation import random_variants, repeat_tracts
from delune.training.recipe import Source
from delune.training.sources import Opened, check, survey_source
from delune.training.truth import left_aligned
from delune.variants.spelling import apply_edits
from samples import random_bases, spread_variants, write_fasta, write_sample

MODEL = load_model(bundled_folder() / "ont_r10")
REFERENCE = random_bases(12_000)
VARIANTS = spread_variants(REFERENCE, 4)


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    opened = Opened(Source(*write_sample(folder, REFERENCE, VARIANTS, depth=40)), folder)
    (seen,) = survey_source(opened, {}, check(opened).usable, MODEL, np.random.default_rng(0))
    return seen


@pytest.mark.parametrize("seed", range(10))
def test_random_variants_are_sorted_disjoint_and_left_aligned(seed):
    rng = np.random.default_rng(seed)
    reference = "".join(rng.choice(["A" * 12, "CA" * 9, *"ACGT" * 20], 4000))
    variants = random_variants(reference, rng)
    assert len(variants) > 20 and all(a.end <= b.start for a, b in pairwise(variants))
    for edit in (edit for variant in variants for edits in variant.haplotypes for edit in edits):
        assert left_aligned(edit, reference) == edit and apply_edits(reference, 0, len(reference), [edit]) != reference


def test_repeat_tracts_are_found():
    bases = "GC" + "A" * 7 + "CGT" + "CA" * 5 + "GTTTG" + "CAG" * 3 + "TT"
    assert repeat_tracts(encode(bases)).tolist() == [[2, 9, 1], [12, 22, 2], [26, 36, 3]]


def test_without_truth_real_variants_are_set_aside_and_noise_is_kept(surveyed):
    assert not surveyed.known[[variant.position - 1 for variant in VARIANTS]].any()
    assert surveyed.known.mean() > 0.9


def test_the_profile_recovers_the_reads_error_rates(surveyed):
    profile = fit_errors([surveyed], False, np.random.default_rng(0))
    # The made-up reads err at 1.2% of bases, half by substitution, and give every wrong base quality 7.
    assert profile.rates[33 + 7, 0] == pytest.approx(2 / 3, abs=0.08)
    assert profile.rates[33 + 28] == pytest.approx([0, 0, 0.003], abs=0.0006)


def test_simulated_reads_have_the_real_reads_error_rates(surveyed, tmp_path):
    pytest.importorskip("mappy")
    from delune.training.simulation import simulate

    rng = np.random.default_rng(1)
    profile = fit_errors([surveyed], False, rng)
    profile.slippage[:, SLIP_RATE, 0] = -20
    rates = []
    for number in range(8):
        sample = simulate(tmp_path / str(number), REFERENCE, profile, "ont", rng)
        table = read_window(sample.alignments, sample.reference, MODEL, sample.windows[0])[0].counts.table
        rates.append(table[:, :, [INSERTIONS, DELETIONS]].sum() / table[:, :, ALIGNED].sum())
    assert np.median(rates) == pytest.approx(0.006, rel=0.4)


def test_simulation_finds_the_sequence_in_a_masked_reference(tmp_path):
    pytest.importorskip("mappy")
    from delune.training.simulation import random_contig, sequenced_regions

    genome, rng = (
        Reference(write_fasta(tmp_path / "a.fa", {"c": "N" * 20_000_000 + REFERENCE})),
        np.random.default_rng(0),
    )
    regions = sequenced_regions(genome, rng)
    assert regions.intervals["c"].tolist() == [[20_000_000, 20_012_000]]
    assert REFERENCE.count(random_contig(genome, regions, rng)[:50]) == 1


def test_planted_variants_are_the_ones_that_get_called(surveyed, tmp_path):
    pytest.importorskip("mappy")
    from delune.training.planting import plant

    sample = plant(tmp_path / "planted", surveyed, "ont", np.random.default_rng(2))
    planted = {
        edit.start + 1: f"{int(variant.haplotypes[0] == variant.haplotypes[1])}/1"
        for variant in sample.variants["contig"]
        for edits in variant.haplotypes
        for edit in edits
        if edit.end - edit.start == len(edit.bases)
    }
    records = call(sample.alignments.path, sample.reference.path, "--model", "ont_r10")
    called = {position: genotype for position, _, _, genotype in genotypes(records)}
    assert len(planted) > 10 and sum(called.get(at) == genotype for at, genotype in planted.items()) >= 0.9 * len(
        planted
    )


@pytest.mark.parametrize("name", sorted(path.parent.name for path in bundled_folder().glob("*/model.json")))
def test_a_bundled_models_keras_weights_are_those_of_its_onnx_files(name):
    pytest.importorskip("keras")
    from delune.models.runtime import OnnxPredictor
    from delune.training.compact_networks import build_compact_pileup, build_read_likelihood

    rng, folder = np.random.default_rng(0), bundled_folder() / name
    for stage, network in (("pileup", build_compact_pileup()), ("full_alignment", build_read_likelihood())):
        network.set_weights(list(np.load(folder / f"{stage}.weights.npz").values()))
        inputs = {
            key: rng.random([size or 3 for size in spec.shape], np.float32) / 2 for key, spec in network.input.items()
        }
        assert OnnxPredictor(folder / f"{stage}.onnx")(inputs) == pytest.approx(
            network.predict_on_batch(inputs), abs=1e-4
        )
