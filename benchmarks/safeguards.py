"""What the safeguards remove and what they cost: on a hostile genome, on awkward samples, and on real reads."""

import argparse
from collections import Counter
from functools import partial
from pathlib import Path

from awkward_samples import awkward
from hostile_genome import hostile
from made_samples import PLATFORMS, call, prepare, score

from delune.genome.regions import read_bed

REAL = ["hg002_ont_r10_chr20_5M", "hg002_ont_r9_chr20_59M", "hg002_hifi_revio_chr20_9M", "hg001_illumina_chr21_16M"]


def print_table(title: str, results: dict[str, dict[str, Counter[str]]]) -> None:
    """A row for each class, and two columns for each of `results`."""
    headings = [f"{name}{what}" for name in results for what in (": false, off > on", ": true, lost")]
    print(f"\n| {title} | {' | '.join(headings)} |\n" + "|---" * (1 + len(headings)) + "|")
    for name in [*sorted(set().union(*results.values())), "all"]:
        rows = [sum(each.values(), Counter[str]()) if name == "all" else each[name] for each in results.values()]
        cells = [f"{row['false']:,} > {row['left']:,} | {row['lost']:,} of {row['true']:,}" for row in rows]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    parser.add_argument("work", type=Path, help="keeps the simulated reads for the next run, and lists each error")
    parser.add_argument(
        "--samples", nargs="+", choices=("hostile", "awkward", "real"), default=["hostile", "awkward", "real"]
    )
    parser.add_argument("--platforms", nargs="+", choices=PLATFORMS, default=list(PLATFORMS))
    parser.add_argument("--seed", type=int, default=3, help="the rules were chosen on seeds 1 and 2")
    arguments = parser.parse_args()
    for build in (build for build in (hostile, awkward) if build.__name__ in arguments.samples):
        results = {}
        for platform in arguments.platforms:
            folder = arguments.work / f"{build.__name__}_{platform}_{arguments.seed}"
            prepare(folder, arguments.data, platform, arguments.seed, partial(build, arguments.data))
            calls = call(folder / "reads.bam", folder / "ref.fa", folder / "calls.vcf.gz", "--model", platform)
            results[platform] = score(calls, folder / "truth.vcf", folder / "ref.fa", folder / "classes.bed")
        print_table(build.__name__, results)
    if "real" in arguments.samples:
        counts = {}
        for name in REAL:
            source, folder = arguments.data / name, arguments.work / name
            folder.mkdir(parents=True, exist_ok=True)
            calls = call(source / "reads.bam", source / "ref.fa.gz", folder / "calls.vcf.gz")
            confident = read_bed(source / "confident.bed")
            (counts[name],) = score(calls, source / "truth.vcf.gz", source / "ref.fa.gz", None, confident).values()
        print_table("set", {"real reads": counts})


if __name__ == "__main__":
    main()
