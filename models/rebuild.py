"""Rebuild bundled models from the public slices that their cards list: rebuild.py DATA [NAME ...]."""

import argparse
import logging
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from delune.genome.regions import Regions
from delune.reads.candidates import CandidateRule
from delune.training.recipe import Recipe, Source
from delune.training.train import train

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))
from folds import FOLDS, Place, scored_regions

# Sets that are scored lie in chr20:4.9-5.2 Mb and 8.9-9.2 Mb, so nothing is simulated there.
SIMULATED = Regions.of(
    [
        ("chr20", 100_000, 4_900_000),
        ("chr20", 5_200_000, 8_900_000),
        ("chr20", 9_200_000, 10_000_000),
        ("chr21", 5_000_000, 10_000_000),
    ]
)
PLATFORMS = {"ont_r10": "ont", "ont_r9": "ont", "hifi": "hifi", "illumina": "illumina"}
_R9_CANDIDATES = CandidateRule(0.16, 0.22, min_reads=2)  # R10's would make a candidate of every tenth base.


def sources(data: Path, name: str, fold: str, work: Path) -> list[Source]:
    """The sets that lie in no fold, and one fold of those that do."""

    def plain(reads: str, span: tuple[str, int, int] | None = None) -> Source:
        regions = span and Regions.of([span])
        return Source(data / reads / "reads.bam", data / reads / "ref.fa.gz", regions=regions, name=reads)

    def with_truth(place: Place) -> Source:
        bed, intervals = work / f"{place.start}.bed", scored_regions(data, place, work).intervals[place.contig]
        bed.write_text("".join(f"{place.contig}\t{start}\t{end}\n" for start, end in intervals))
        return replace(plain(place.name), truth=data / place.name / "truth.vcf.gz", confident=bed)

    places = FOLDS[name].get(fold, [])
    if name == "ont_r10":
        return [plain(f"{who}_ont_r10_{where}") for who in ("hg001", "hg002") for where in ("chr17_43M", "chrX_153M")]
    if name == "ont_r9":
        # Each source gets an equal share of the simulation. So the Guppy reads go in as two, since no one uses the base
        # calls of 2017; and as few R9 reads here have qualities, the noisiest R10 set shows how they are written.
        guppy, middle = places[0], (places[0].start + places[0].end) // 2
        pieces = [guppy._replace(end=middle), guppy._replace(start=middle), places[1]]
        return [*map(with_truth, pieces), plain("hg001_ont_r10_chrX_153M")]
    if name == "hifi":
        return [
            plain("hg002_hifi_revio_chr5_14M"),
            plain("hg002_hifi_revio_chr11_1M", ("chr11", 1_270_000, 1_443_000)),
            plain("hg003_hifi_sequel2_chr20_9M", places[0][2:]),  # the scored sample's father
        ]
    others = [plain("hg001_illumina_chr22_16M"), plain("hg001_illumina_chr3", ("chr3", 0, 2_200_000))]
    return [with_truth(places[0]), *others]


def build(data: Path, name: str, folder: Path, fold: str = "B") -> None:
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        recipe = Recipe(
            name,
            PLATFORMS[name],
            sources(data, name, fold, Path(work)),
            data / "resources" / "ref.fa.gz",
            SIMULATED,
            simulated_bases=6_000_000 if name == "ont_r9" else 12_000_000,
            planted_bases=2_000_000 if name == "ont_r9" else 1_200_000,
            epochs=10,
            subsamples=5,
            held_out=Regions({}),
            candidates=_R9_CANDIDATES if name == "ont_r9" else None,
        )
        train(recipe, folder, Path(work))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("delune").setLevel(logging.INFO)
    for name in arguments.names or PLATFORMS:
        build(arguments.data, name, Path(__file__).parent / name)


if __name__ == "__main__":
    main()
