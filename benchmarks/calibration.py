"""Whether GQ means what it says, and how the models bear other basecallers, on simulated and planted reads.

The errors are those of each model's fold A, which it was not trained on.
"""

import argparse
import gzip
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from folds import FOLDS, surveyed
from outcomes import counts, error, outcomes_of

from delune.calling.plan import Request, prepare, subsampled
from delune.calling.summary import write_calls
from delune.calling.workers import call_chunks
from delune.genome.reference import Reference
from delune.genome.regions import Regions
from delune.models.folder import bundled_folder, load_model
from delune.models.homopolymers import SHORTEST
from delune.training.assessment import write_truth
from delune.training.error_profile import SHORTER, SLIP_RATE, ErrorProfile, fit_errors
from delune.training.library import Run
from delune.training.mapping import mapped_sample
from delune.training.mutation import ENRICHMENT, random_variants
from delune.training.planting import plant
from delune.training.simulation import random_contig, simulate_reads
from delune.training.truth import Sample

# No model was trained here: see models/rebuild.py.
UNSEEN = Regions.of([("chr20", 4_900_000, 5_200_000), ("chr20", 8_900_000, 9_200_000)])
# Each multiplies the error rates, and shifts the log odds that a misread repeat comes out short.
BASECALLERS = {"half the errors": (0.5, 0), "the real set's": (1, 0), "1.5 times the errors, runs short": (1.5, 0.8)}
BANDS = {10: (7, 14), 20: (15, 24), 30: (25, 34)}
_DEPTH = 30


def simulated(folder: Path, reference: str, profile: ErrorProfile, platform: str, basecaller: str, seed: int) -> Sample:
    rng, (scale, shift), slippage = np.random.default_rng(seed), BASECALLERS[basecaller], profile.slippage.copy()
    slippage[:, [SLIP_RATE, SHORTER], 0] += np.log(scale), shift
    run = Run(profile._replace(slippage=slippage), error_scale=scale, hot_spot_scale=scale)
    variants = random_variants(reference, rng)
    haplotypes = [[edit for variant in variants for edit in variant.haplotypes[side]] for side in (0, 1)]
    reads = simulate_reads(reference, haplotypes, profile, _DEPTH, rng, run)
    return mapped_sample(folder, reference, reads, platform, variants, [(0, len(reference))])


def scored(sample: Sample, model: str, fraction: float = 1) -> np.ndarray:
    """The outcomes, with each call's GQ as its `qual`."""
    folder = sample.reference.path.parent
    truth, vcf, by_gq = folder / "truth.vcf", folder / "calls.vcf.gz", folder / "by_gq.vcf"
    write_truth(sample, truth)
    job = prepare(Request(sample.alignments.path, sample.reference.path, sample="sample", model=model), folder)
    job = subsampled(job, fraction)
    write_calls(job.plan, call_chunks(job, [job.plan.windows], 1), job.reference, folder, vcf)
    with gzip.open(vcf, "rt") as lines:
        rows = [line.split("\t") for line in lines]
    for row in (row for row in rows if not row[0].startswith("#")):
        row[5] = row[9].split(":")[row[8].split(":").index("GQ")]
    by_gq.write_text("".join("\t".join(row) for row in rows))
    return outcomes_of(by_gq, truth, sample.reference.path, sample.confident)


def calibration(rows: np.ndarray) -> Iterator[str]:
    """The wrong calls, and how many their GQs claim. Made samples are ENRICHMENT times as variable as people, so a
    call where there is no variant at all weighs that much more."""
    for low, high in BANDS.values():
        calls = rows[rows["call"] & (rows["qual"] >= low) & (rows["qual"] <= high)]
        weights = np.where(calls["absent"], ENRICHMENT, 1)
        claimed = weights @ 10 ** (-(calls["qual"] + 0.5) / 10)
        wrong = weights @ ~calls["right"]
        yield f"{wrong / claimed:.1f} ({(~calls['right']).sum()} of {len(calls):,})"


def measure(data: Path, name: str, samples: int, work: Path) -> tuple[list[str], list[str]]:
    place, model, rng = FOLDS[name]["A"][0], load_model(bundled_folder() / name), np.random.default_rng(99)
    surveys = surveyed(data, place, model, work, rng)
    profile = fit_errors(surveys, model.platform == "illumina", rng)
    genome, pooled, cells = Reference(data / "resources" / "ref.fa.gz"), [], []
    contigs = [random_contig(genome, UNSEEN, rng) for _ in range(samples)]
    for number, basecaller in enumerate(BASECALLERS):
        made = [
            simulated(work / f"{number}_{seed}", bases, profile, model.platform, basecaller, seed)
            for seed, bases in enumerate(contigs)
        ]
        rows = np.concatenate([scored(sample, name) for sample in made])
        # With no homopolymers to judge by, the network falls back on its own rates.
        with patch("delune.models.homopolymers._sums", lambda _: np.zeros((len(SHORTEST), 3))):
            blind = np.concatenate([scored(sample, name) for sample in made])
        pooled += [rows, *(scored(sample, name, depth / _DEPTH) for sample in made for depth in (20, 10))]
        cells.append(
            " / ".join(f"{1 - error(r[r['snp'] == snp]):.3f}" for r, snp in ((rows, 1), (rows, 0), (blind, 0)))
        )
    cells.insert(0, " / ".join(f"{counts(rows[rows['snp'] == snp])[0]:,.0f}" for snp in (1, 0)))
    planted = [plant(work / f"planted{n}", surveys[n % len(surveys)], model.platform, rng) for n in range(samples)]
    pooled += [scored(sample, name, depth / place.depth) for sample in planted for depth in (place.depth, 20, 10)]
    return list(calibration(np.concatenate(pooled))), cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    parser.add_argument("--names", nargs="+", default=list(FOLDS))
    parser.add_argument("--samples", type=int, default=10, help="of each kind")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    results = {}
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as work:
            results[name] = measure(arguments.data, name, arguments.samples, Path(work))
    for table, headings in enumerate([[f"GQ {band}" for band in BANDS], ["true SNPs / indels", *BASECALLERS]]):
        print(f"| model | {' | '.join(headings)} |\n" + "|---" * (1 + len(headings)) + "|")
        print("".join(f"| {name} | {' | '.join(cells[table])} |\n" for name, cells in results.items()))


if __name__ == "__main__":
    main()
