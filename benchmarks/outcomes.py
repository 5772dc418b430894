"""Each true variant's and each call's fate, pooled over runs: counts, the best QUAL cut, and bootstrap intervals."""

from pathlib import Path

import numpy as np

from delune.benchmark.comparing import compare, read_both
from delune.benchmark.judging import FILTERS, Verdict
from delune.benchmark.kinds import SNP
from delune.genome.reference import Reference
from delune.genome.regions import Regions

_FLAGS = ["snp", "call", "right", "absent"]  # `absent`: the other side has nothing at its place
OUTCOME = np.dtype(
    [("start", int), *((flag, bool) for flag in _FLAGS), ("qual", float), ("depth", int), ("weight", float)]
)
_BLOCK = 2_000  # Errors cluster, and recur at each depth, so the bootstrap draws stretches of the genome.
_RESAMPLES = 2_000


def outcomes_of(vcf: Path, truth: Path, ref: Path, regions: Regions, depth: int = 0, weight: float = 1) -> np.ndarray:
    """A row for each true variant and each passing call within `regions`."""
    reference, parts = Reference(ref), []
    for contig in compare(*read_both(vcf, truth, reference, None), reference, regions):
        for is_call, side in enumerate(contig.judgement[:2]):
            verdicts = side.verdicts[FILTERS.index("PASS")]
            part = np.empty(len(verdicts), OUTCOME)
            flags = side.kinds & SNP > 0, is_call, verdicts == Verdict.TRUE, verdicts == Verdict.ABSENT
            columns = side.starts, *flags, side.quals, depth, weight
            for name, column in zip(OUTCOME.names or (), columns):
                part[name] = column
            parts.append(part[verdicts >= Verdict.TRUE])
    return np.concatenate(parts)


def _cells(rows: np.ndarray) -> np.ndarray:
    """(row, 4): its weight, as a missed variant, a found one, a false call or a true one."""
    return np.eye(4)[2 * rows["call"] + rows["right"]] * rows["weight"][:, None]


def _error(cells: np.ndarray) -> np.ndarray:
    missed, found, false, true = np.moveaxis(cells, -1, 0)
    recall, precision = found / (found + missed).clip(1e-9), true / (true + false).clip(1e-9)
    return 1 - 2 * recall * precision / (recall + precision).clip(1e-9)


def error(rows: np.ndarray) -> float:
    """1 - F1."""
    return float(_error(_cells(rows).sum(axis=0)))


def counts(rows: np.ndarray) -> tuple[float, float, float]:
    """The true variants, those missed, and the false calls."""
    missed, found, false, _ = _cells(rows).sum(axis=0).tolist()
    return missed + found, missed, false


def at_best_cut(rows: np.ndarray) -> np.ndarray:
    """Keep the calls from the QUAL up that gives these very rows their best F1."""

    def from_qual(least: float) -> np.ndarray:
        cut = rows[~rows["call"] | (rows["qual"] >= least)]
        cut["right"] &= cut["qual"] >= least
        return cut

    return min(map(from_qual, np.unique(np.append(rows["qual"][rows["call"]].round(1), 0))), key=error)


def share_interval(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    """The 95% interval of our error over theirs, with both scored on the same resampled stretches."""
    blocks = np.unique(np.concatenate([ours["start"], theirs["start"]]) // _BLOCK)
    draws = np.random.default_rng(0).multinomial(len(blocks), np.full(len(blocks), 1 / len(blocks)), _RESAMPLES)
    first, second = (
        _error(draws[:, np.searchsorted(blocks, rows["start"] // _BLOCK)] @ _cells(rows)) for rows in (ours, theirs)
    )
    low, high = np.quantile(first / second.clip(1e-9), [0.025, 0.975])
    return float(low), float(high)
