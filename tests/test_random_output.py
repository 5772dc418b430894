"""Whatever legal reads come in, what goes out is valid and agrees with itself."""

import os
import random
from zlib import crc32

import numpy as np
import pytest

from calls import call, check_fields, check_output, consensus, covered, records_of, sample_fields, written
from delune.genome import windows
from delune.models.clair3_decoder import HEAD_SIZES
from delune.models.clair3_full_alignment import Clair3FullAlignment
from delune.models.clair3_pileup import Clair3Pileup
from delune.models.folder import Model
from random_reads import random_sample
from samples import write_bam

OPTIONS = [
    [],
    ["--pileup-only"],
    ["--ploidy", 1],
    ["--phase"],
    ["--phase", "--pileup-only"],
    ["--ploidy", 1, "--pileup-only"],
]


def erratic_network(model, stage):
    """The paper's decoders on random heads, which contradict their neighbours in every way."""
    sizes = HEAD_SIZES[:2] if stage == "pileup" else HEAD_SIZES

    def predict(inputs):
        draws = [np.random.default_rng(crc32(row.tobytes())) for row in next(iter(inputs.values()))]
        return np.array([np.hstack([rng.dirichlet([0.1] * size) for size in sizes]) for rng in draws], np.float32)

    return (Clair3Pileup if stage == "pileup" else Clair3FullAlignment)(predict)


@pytest.mark.parametrize("seed", range(int(os.environ.get("DELUNE_TEST_SEEDS", 48))))
def test_kinds_6_11_28_29_random_reads_give_valid_files(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    if seed // len(OPTIONS) % 2:
        monkeypatch.setattr(Model, "_network", erratic_network)
    monkeypatch.setattr(windows, "WINDOW_SIZE", rng.choice([37, 500_000]))
    reference, reads, files = random_sample(tmp_path, seed)
    few = rng.sample(reads, min(len(reads), 6))  # Copies make their oddities into variants.
    copies = [read for read in few for _ in range(rng.choice([3, 12, 12]))] + reads[: rng.choice([0, 20])]
    write_bam(files.path, {"chr1": reference}, [[f"c{n}", *read[1:]] for n, read in enumerate(copies)])
    options = ["--model", rng.choice(["hifi", "ont_r10", "illumina"]), *OPTIONS[seed % len(OPTIONS)]]
    call(files.path, files.reference, "--gvcf", *options)
    vcf = written(tmp_path, ".vcf.gz")
    records = check_output(vcf, files.reference)
    assert records or len(few) < 6
    assert covered(check_output(written(tmp_path, ".g.vcf.gz"), files.reference)) == [("chr1", [(0, len(reference))])]

    last = reference  # with the last allele of every GT
    for record in reversed(records):
        start, allele = int(record[1]) - 1, int(sample_fields(record)["GT"][-1])
        last = last[:start] + [record[3], *record[4].split(",")][allele] + last[start + len(record[3]) :]
    assert consensus(vcf, files.reference, "-H", 1 if "--ploidy" in options else 2) == [last]

    if records:  # A run's own records, given as sites, get their genotypes again.
        output = tmp_path / "again.vcf.gz"
        call(files.path, files.reference, "--sites", vcf, *options, output=output)
        for record, again in zip(records, records_of(output), strict=True):
            assert again[:5] == record[:5]
            if "RefCall" not in record[6]:
                check_fields(again)
                assert sorted(sample_fields(again)["GT"][::2]) == sorted(sample_fields(record)["GT"][::2])
