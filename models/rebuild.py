"""Rebuild bundled models from the public slices that their cards list: rebuild.py DATA [NAME ...]."""

import argparse
import logging
import tempfile
from pathlib import Path

from delune.genome.regions import Regions
from delune.training.sources import Source
from delune.training.train import Recipe, train

# The sets that are scored lie in chr20:4.9-5.2 Mb and 8.9-9.2 Mb, so nothing is simulated there.
SIMULATED = Regions.of(
    [
        ("chr20", 100_000, 4_900_000),
        ("chr20", 5_200_000, 8_900_000),
        ("chr20", 9_200_000, 10_000_000),
        ("chr21", 5_000_000, 10_000_000),
    ]
)


def recipes(data: Path) -> dict[str, Recipe]:
    def source(name: str, span: tuple[str, int, int] | None = None, truth: bool = False) -> Source:
        labels = (data / name / "truth.vcf.gz", data / name / "confident.bed") if truth else (None, None)
        return Source(data / name / "reads.bam", data / name / "ref.fa.gz", *labels, span and Regions.of([span]))

    sources = {
        ("ont_r10", "ont"): [
            source(f"{sample}_ont_r10_{place}") for sample in ("hg001", "hg002") for place in ("chr17_43M", "chrX_153M")
        ],
        ("hifi", "hifi"): [
            source("hg002_hifi_revio_chr5_14M"),
            source("hg002_hifi_revio_chr11_1M", ("chr11", 1_270_000, 1_443_000)),
            source("hg003_hifi_sequel2_chr20_9M", ("chr20", 8_984_000, 9_020_000)),
        ],
        ("illumina", "illumina"): [
            source("hg001_illumina_chr21_16M", ("chr21", 16_600_000, 16_660_000), truth=True),
            source("hg001_illumina_chr22_16M"),
            source("hg001_illumina_chr3", ("chr3", 0, 2_200_000)),
        ],
    }
    genome = data / "resources" / "ref.fa.gz"
    sizes = {"simulated_bases": 10_000_000, "planted_bases": 1_200_000, "epochs": 14}
    return {
        name: Recipe(name, platform, real, genome, SIMULATED, **sizes) for (name, platform), real in sources.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("delune").setLevel(logging.INFO)
    known = recipes(arguments.data)
    for name in arguments.names or known:
        folder = Path(__file__).parent / name
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as work:
            train(known[name], folder, Path(work))


if __name__ == "__main__":
    main()
