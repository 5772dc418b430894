"""The bundled models on real reads, at positions that they were not trained on."""

import sys
from pathlib import Path

import pytest

from delune.calling.plan import Request, prepare
from delune.errors import DeluneError
from delune.models.folder import bundled_folder

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))
from accuracy import call_with_delune
from folds import FOLDS, reads_at, scored_regions
from outcomes import error, outcomes_of


@pytest.mark.parametrize(
    ("model", "snp_f1", "indel_f1"),
    [("ont_r10", 0.98, 0.6), ("ont_r9", 0.95, 0.5), ("hifi", 0.98, 0.9), ("illumina", 0.98, 0.9)],
)
def test_held_out_accuracy(shared, tmp_path, model, snp_f1, indel_f1):
    data, place, vcf = shared / "data", FOLDS[model]["A"][0], tmp_path / "calls.vcf.gz"
    ref, bam = data / place.name / "ref.fa.gz", reads_at(data, place, None, 0, tmp_path)
    call_with_delune(bundled_folder() / model, bam, ref, model, place.region, vcf)
    rows = outcomes_of(vcf, data / place.name / "truth.vcf.gz", ref, scored_regions(data, place, tmp_path))
    assert error(rows[rows["snp"]]) <= 1 - snp_f1
    assert error(rows[~rows["snp"]]) <= 1 - indel_f1


@pytest.mark.parametrize("model", ["ont_r10", "ont_r9", "hifi", "illumina"])
def test_every_real_set_gets_its_model(shared, tmp_path, model):
    folders = list((shared / "data").glob(f"*_{model}_*"))
    chosen = {prepare(Request(folder / "reads.bam", folder / "ref.fa.gz"), tmp_path).model.name for folder in folders}
    assert chosen == {model}


def test_clr_reads_are_refused(shared, tmp_path):
    folder = shared / "data" / "hg001_clr_chr3"
    with pytest.raises(DeluneError, match=r"subreads .* no bundled or published model knows"):
        prepare(Request(folder / "reads.bam", folder / "ref.fa.gz"), tmp_path)
