"""How many copies of each part of the reference a sample has."""

import logging
from dataclasses import dataclass, field

import numpy as np

from delune.errors import DeluneError
from delune.genome.regions import Regions, complement

log = logging.getLogger(__name__)

# Human pseudoautosomal regions, by the length of their chromosome: GRCh37, GRCh38 and CHM13 v2.
_PAR = {
    "X": {
        155_270_560: [(60_000, 2_699_520), (154_931_043, 155_260_560)],
        156_040_895: [(10_000, 2_781_479), (155_701_382, 156_030_895)],
        154_259_566: [(0, 2_394_410), (153_925_834, 154_259_566)],
    },
    "Y": {
        59_373_566: [(10_000, 2_649_520), (59_034_049, 59_363_566)],
        57_227_415: [(10_000, 2_781_479), (56_887_902, 57_217_415)],
        62_460_029: [(0, 2_458_320), (62_122_809, 62_460_029)],
    },
}
_MITOCHONDRION_NAMES = ("M", "MT", "NC_012920.1")
_MITOCHONDRION_LENGTHS = (16_569, 16_571)  # The revised Cambridge sequence, and hg19's.


@dataclass(frozen=True)
class Ploidy:
    copies: int = 2  # of most of the genome
    sex: str | None = None
    haploid: Regions = field(default_factory=lambda: Regions({}))  # of a diploid sample
    x: str | None = None  # the sex chromosomes' names
    y: str | None = None

    def haploid_within(self, contig: str, start: int, end: int) -> np.ndarray:
        return np.array([[start, end]]) if self.copies == 1 else self.haploid.within(contig, start, end)

    def kind_of(self, contig: str) -> str:
        return {self.x: "x", self.y: "y"}.get(contig, "organelle" if contig in self.haploid.intervals else "autosome")

    def lacks(self, contig: str) -> bool:
        return self.sex == "XX" and contig == self.y


def sample_ploidy(
    lengths: dict[str, int], copies: int, sex: str | None, par: Regions | None, diploid_mitochondria: bool = False
) -> Ploidy:
    if sex and copies == 1:
        raise DeluneError("--sex is for a diploid sample, and --ploidy is 1. Leave one of them out.")
    if par is not None and not sex:
        log.warning("warning: --par changes nothing without --sex XY.")
    x, y = (_sex_chromosome(lengths, letter) for letter in "XY")
    haploid = {
        contig: np.array([[0, length]])
        for contig, length in lengths.items()
        if length in _MITOCHONDRION_LENGTHS and _plain(contig) in _MITOCHONDRION_NAMES and not diploid_mitochondria
    }
    if sex == "XY":
        if x and par is None and lengths[x] not in _PAR["X"]:
            raise DeluneError(
                f"--sex XY: the reference's {x} is not that of GRCh37, GRCh38 or CHM13. Give its pseudoautosomal "
                f"regions as a BED file with --par. If it has none, that file is the one line `{x} 0 0`."
            )
        named = {letter: contig for letter, contig in (("X", x), ("Y", y)) if contig}
        par = par or Regions.of(
            (contig, *span) for letter, contig in named.items() for span in _PAR[letter].get(lengths[contig], [])
        )
        for contig in {*named.values(), *par.intervals}:
            haploid[contig] = complement(par.within(contig, 0, lengths[contig]), 0, lengths[contig])
        if not named and not par.intervals:
            log.warning("warning: --sex XY changes nothing, as no contig is named X or Y. --par can name them.")
    return Ploidy(copies, sex, Regions(haploid), x, y)


def _plain(contig: str) -> str:
    return contig.upper().removeprefix("CHR")


def _sex_chromosome(lengths: dict[str, int], letter: str) -> str | None:
    """By its name or, as RefSeq's are named by accession, by its length in a human assembly."""
    return next((name for name, length in lengths.items() if _plain(name) == letter or length in _PAR[letter]), None)
