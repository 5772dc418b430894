"""Subsets of the genome to score apart: the user's stratification, and low-complexity regions."""

from pathlib import Path

import numpy as np

from delune.benchmark.scores import EVERYWHERE
from delune.errors import DeluneError
from delune.files import require_file
from delune.genome.regions import union
from delune.genome.sequence import MAX_PERIOD
from delune.kernel import kernel

LOW_COMPLEXITY, NOT_LOW_COMPLEXITY = "low_complexity", "not_low_complexity"
_MIN_LENGTH, _MIN_COPIES, _MARGIN = 11, 3, 5


def read_stratification(path: Path) -> dict[str, Path]:
    """Each stratum's BED file, from lines of a name, a tab and a path relative to this file."""
    require_file(path, "--stratification")
    strata: dict[str, Path] = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        fields = [field.strip() for field in line.strip().split("\t")]
        if len(fields) != 2 or "\0" in line:
            raise DeluneError(f"{path}: line {number} is not a stratum. Give a name, a tab and the path of a BED file.")
        name, bed = fields[0], path.parent / fields[1]
        if name in (*strata, EVERYWHERE, LOW_COMPLEXITY, NOT_LOW_COMPLEXITY):
            raise DeluneError(f"{path}: the name {name} on line {number} is already in use. Choose another.")
        if not bed.is_file():
            raise DeluneError(f"{path}: line {number} names {bed}, which is missing. Give paths relative to this file.")
        strata[name] = bed
    if not strata:
        raise DeluneError(f"{path}: has no strata. Give a name, a tab and the path of a BED file on each line.")
    return strata


def low_complexity(bases: np.ndarray) -> np.ndarray:
    """Homopolymers and perfect short tandem repeats of over 10 bases and at least 3 copies, with 5 bases each side."""
    tracts = [_tracts(bases, period, max(_MIN_LENGTH, _MIN_COPIES * period)) for period in range(1, MAX_PERIOD + 1)]
    return union((np.concatenate(tracts) + np.array([-_MARGIN, _MARGIN])).clip(0, len(bases)))


@kernel
def _tracts(bases: np.ndarray, period: int, shortest: int) -> np.ndarray:
    """The spans of `shortest` bases or more that repeat with `period`, as an (n, 2) array."""
    edges = []
    run = 0
    for at in range(period, len(bases)):
        same = (bases[at] == bases[at - period]) & (bases[at] != ord("N"))
        if run + period >= shortest and not same:
            edges.extend([at - run - period, at])
        run = (run + 1) * same
    if run + period >= shortest:
        edges.extend([len(bases) - run - period, len(bases)])
    return np.array(edges, np.int64).reshape(-1, 2)


def intersect(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The bases in both of two sets of sorted, disjoint intervals."""
    both = np.concatenate([first, second])
    shared = np.column_stack([np.sort(both[:, 0])[1:], np.sort(both[:, 1])[:-1]])
    return shared[shared[:, 0] < shared[:, 1]]


def size(intervals: np.ndarray) -> int:
    return int(np.diff(intervals).sum())
