"""Compare the errors of simulated reads with those of the real reads that their profile was fitted to."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from folds import FOLDS, surveyed

from delune.genome.regions import contained, intervals_of
from delune.genome.windows import Window
from delune.models.folder import bundled_folder, load_model
from delune.models.loci import Loci
from delune.models.seam import Pileup
from delune.models.segments import CORE_END, CORE_START, LOCUS, OPEN, cut_segments
from delune.reads.batch import bases_at
from delune.reads.counts import ALIGNED, DELETIONS, INSERTIONS
from delune.stages.pileup import read_window
from delune.training.error_profile import fit_errors
from delune.training.mapping import CONTIG, mapped_sample
from delune.training.mutation import repeat_tracts
from delune.training.simulation import simulate_reads


def statistics(pileup: Pileup, plain: np.ndarray) -> dict[str, float]:
    """Over the positions at which the sample matches the reference."""
    reference, positions = pileup.counts.reference, np.flatnonzero(plain)
    table = pileup.counts.table[positions]
    depth, wrong = table[:, :, ALIGNED], table[:, :, :4]
    top = wrong[np.arange(len(table)), :, wrong.sum(axis=1).argmax(axis=1)]
    recurrent = top.sum(axis=1) >= np.maximum(3, 0.1 * depth.sum(axis=1))
    by_read, follows, slips = [], [], []
    tracts = repeat_tracts(reference)
    tracts = tracts[contained(intervals_of(plain), tracts[:, 0] - 1, tracts[:, 1])]
    for reads in pileup.batches:
        rows, sites, offsets = bases_at(reads, positions)
        errs = reads.bases.values[offsets] != reference[positions[sites]]
        by_read.append(np.bincount(rows, errs))
        by_read[-1] = np.column_stack([by_read[-1], np.bincount(rows)])
        follows.append(np.diff(offsets[errs]) <= 10)
        loci = Loci(tracts[:, :2] - np.array([1, 0]), np.zeros(len(reference), np.uint8))
        facts = cut_segments(reads, reference, loci).facts
        facts = facts[facts[:, OPEN] == 0]
        start, end, period = tracts[facts[:, LOCUS]].T
        slips.append([end - start, period, facts[:, CORE_END] - facts[:, CORE_START] - 1 != end - start])
    errors, bases = np.concatenate(by_read).T
    worst = np.argsort(-errors / bases.clip(1))
    length, period, slipped = np.hstack(slips)
    return {
        "mismatches in 1,000 bases": 1000 * wrong.sum() / depth.sum(),
        "insertions": 1000 * table[:, :, INSERTIONS].sum() / depth.sum(),
        "deletions": 1000 * table[:, :, DELETIONS].sum() / depth.sum(),
        "mismatches within 10 bases of the last, %": 100 * np.concatenate(follows).mean(),
        "mismatches in the worst tenth of reads, %": 100
        * errors[worst][np.cumsum(bases[worst]) <= bases.sum() / 10].sum()
        / errors.sum(),
        "loci with one wrong base in 10% of reads, in 100 kb": 1e5 * recurrent.mean(),
        "those on one strand only, in 100 kb": 1e5 * (recurrent & (top.min(axis=1) == 0)).mean(),
        "homopolymers of 6 to 9 misread, %": 100 * slipped[(period == 1) & (length >= 6) & (length <= 9)].mean(),
        "homopolymers of 10 or more misread, %": 100 * slipped[(period == 1) & (length >= 10)].mean(),
        "tandem repeats misread, %": 100 * slipped[period > 1].mean(),
    }


def compare(data: Path, name: str, work: Path) -> list[dict[str, float]]:
    """The real reads' statistics, and those of reads simulated over the same bases at the same depth."""
    rng, model = np.random.default_rng(0), load_model(bundled_folder() / name)
    seen, platform = surveyed(data, FOLDS[name]["A"][0], model, work, rng)[0], model.platform
    depth = seen.pileup.counts.table[seen.plain, :, ALIGNED:].sum() / seen.plain.sum()
    reference = seen.reference.replace("N", "A")
    reads = simulate_reads(reference, [[]], fit_errors([seen], platform == "illumina", rng), depth, rng)
    sample = mapped_sample(work / name, reference, reads, platform, [], [])
    made, _ = read_window(sample.alignments, sample.reference, model, Window(CONTIG, 0, len(reference)))
    return [statistics(seen.pileup, seen.plain), statistics(made, seen.plain)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        columns = [compare(arguments.data, name, Path(work)) for name in FOLDS]
    print(f"| real / simulated | {' | '.join(FOLDS)} |\n" + "|---" * (1 + len(FOLDS)) + "|")
    for row in columns[0][0]:
        print(f"| {row} | {' | '.join(f'{real[row]:.3g} / {made[row]:.3g}' for real, made in columns)} |")


if __name__ == "__main__":
    main()
